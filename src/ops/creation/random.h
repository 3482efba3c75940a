#pragma once

#include "graph/tensor.h"

// Random numbers are drawn on the host, from the module's generator, in the order and by the methods of PyTorch's CPU
// kernels. So a seed gives PyTorch's values.

namespace penlight::impl {

// Each overwrites `self`, and returns it.

/// With 1 at the probability `p`, and otherwise 0.
Tensor fill_bernoulli(const Tensor& self, double p);
Tensor fill_exponential(const Tensor& self, double rate);

/// Throws Unsupported if dropout with probability `p` would change anything.
void require_no_dropout(double p, bool train);

}  // namespace penlight::impl
