#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "graph/history.h"

// The backward pass. It only records operators, so it is planned and run with whatever else is on the tape.

namespace penlight::impl::autograd {

struct Seed {
  Tensor output;
  /// Undefined for an output of one element, which stands for 1.
  Tensor grad = {};
};

struct PassOptions {
  /// Keeps what the rules saved, for another pass.
  bool retain_graph = false;
  /// Tracks the pass itself, for gradients of gradients.
  bool create_graph = false;
};

/// The gradient of each of `inputs`, in a storage of its own. It is undefined if the outputs don't depend on that
/// input.
std::vector<Tensor> gradients(std::span<const Seed> seeds, std::span<const Tensor> inputs, PassOptions options);

/// Adds to `Derivation::grad` of every leaf that the outputs depend on.
void accumulate(std::span<const Seed> seeds, PassOptions options);

}  // namespace penlight::impl::autograd
