#pragma once

#include <map>
#include <span>
#include <string>

#include "penlight/trainer.h"
#include "training/weights.h"

namespace penlight::impl::training {

/// Throws unless every option is in its range.
void check_options(const TrainerOptions& options);

/// What the optimiser remembers of one parameter.
struct Memory {
  int64_t steps = 0;
  /// In the order of `moment_names`.
  std::vector<Tensor> moments;
};

struct OptimizerState {
  int64_t updates = 0;
  std::map<std::string, Memory> by_name;
};

std::string_view name_of(Optimizer optimizer);
/// As PyTorch calls them.
std::vector<std::string_view> moment_names(const TrainerOptions& options);
/// The zeros that a moment of `parameter` starts from, in at least float32.
Tensor empty_moment(const Tensor& parameter);

/// Moves each parameter that has a gradient, and flushes the tape. If that fails, nothing has changed.
void update(const TrainerOptions& options, OptimizerState& state, std::span<const Weight> parameters,
            std::vector<Tensor> gradients);

}  // namespace penlight::impl::training
