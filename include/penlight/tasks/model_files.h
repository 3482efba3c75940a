#pragma once

#include <map>
#include <string>

#include "penlight/module.h"

namespace penlight {

/// The contents of the small files in a model's folder, by their names there, such as "tokenizer.json" and
/// "1_Pooling/config.json". It stands in for the folder where there is none, as in an app's assets.
using ModelFiles = std::map<std::string, std::string>;

struct TaskOptions {
  LoadOptions load = {};
  /// The tokenizer's file or folder. By default it is looked for beside the model.
  std::string tokenizer = {};
};

}  // namespace penlight
