#pragma once

#include <future>

#include "penlight/tasks/tokenizer.h"
#include "support/folder.h"

namespace penlight::tasks {

/// A model that is being loaded for a task, with the files that go with it.
class ModelSource {
 public:
  /// `path` is a model's file, or a folder that has one.
  ModelSource(const std::string& path, const TaskOptions& options);
  ModelSource(Module loaded, ModelFiles files);

  /// It is read meanwhile, so ask for it last, and once.
  Tokenizer take_tokenizer() { return reading_.get(); }

  /// For messages.
  const std::string name;
  const Folder folder;

 private:
  std::future<Tokenizer> reading_;

 public:
  const Module module;
};

/// Throws if the tokenizer can't be that of a model with so many tokens.
void require_fitting_tokenizer(const Tokenizer& tokenizer, int64_t vocabulary);

/// Of one of the special tokens that `tokenizer_config.json` names, such as "eos_token". It may be kNoToken.
TokenId token_named(const Folder& folder, const char* name, const Tokenizer& tokenizer);

}  // namespace penlight::tasks
