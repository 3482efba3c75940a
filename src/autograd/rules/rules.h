#pragma once

#include <span>

#include "graph/history.h"
#include "ops/arguments.h"

// A gradient rule for each primitive that has a result of floats. Each saves only what the wanted gradients need, so a
// frozen layer keeps no activations.

namespace penlight::impl::autograd {

using Operands = std::span<const Tensor>;

struct Rule {
  GradientRule apply;
  Tensors saved = {};
};

/// `x` if the gradient of `other` will be wanted.
inline Tensor kept_for(const Tensor& other, const Tensor& x) { return requires_grad(other) ? x : Tensor(); }

Rule rule_of(const Elementwise& primitive, Operands in, const Tensor& out);
Rule rule_of(const Special& primitive, Operands in, const Tensor& out);

Rule rule_of(const Concat& primitive, Operands in, const Tensor& out);
Rule rule_of(const Gather& primitive, Operands in, const Tensor& out);
Rule rule_of(const Scatter& primitive, Operands in, const Tensor& out);

Rule rule_of(const Reduce& primitive, Operands in, const Tensor& out);
Rule rule_of(const Scan& primitive, Operands in, const Tensor& out);
Rule rule_of(const Softmax& primitive, Operands in, const Tensor& out);
Rule rule_of(const Normalize& primitive, Operands in, const Tensor& out);
Rule rule_of(const Fft& primitive, Operands in, const Tensor& out);

/// The transpose of `conv`, from `y` to an input of `sizes`.
Tensor convolve_back(const Conv& conv, const Tensor& y, const Tensor& weights, const Dims& sizes);
Rule rule_of(const Conv& primitive, Operands in, const Tensor& out);
Rule rule_of(const Pool& primitive, Operands in, const Tensor& out);
Rule rule_of(const AdaptivePool& primitive, Operands in, const Tensor& out);

Rule rule_of(const Lstm& primitive, Operands in, const Tensor& out);

Rule rule_of(const MatMul& primitive, Operands in, const Tensor& out);
Rule rule_of(const Factorize& primitive, Operands in, const Tensor& out);
Rule rule_of(const SolveTriangular& primitive, Operands in, const Tensor& out);

}  // namespace penlight::impl::autograd
