#pragma once

#include <string_view>
#include <vector>

#include "program/program.h"

namespace penlight::impl {

/// What can be told about a method without running it on data.
struct Survey {
  /// Code that can't run, such as a call of a missing operator.
  struct Obstacle {
    const Error* error;
    Site site;
    /// Otherwise it lies on a branch that depends on the arguments.
    bool is_certain;
  };
  /// An operator that is told that it is training, such as dropout or batch norm.
  struct Training {
    std::string_view op;
    std::string_view layer;
  };

  std::vector<Obstacle> obstacles;
  std::vector<Training> training;
};

/// Follows a method through the module's layers with unknown arguments. A branch that the module's own settings rule
/// out is left out: scripted torch.nn.functional has code for every mode of every layer.
Survey survey_method(const Program& program, const Function& method);

}  // namespace penlight::impl
