#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "graph/history.h"
#include "graph/record.h"
#include "graph/recorder.h"

// Each fused primitive spelled out in plainer ones. That one definition gives it its gradient, stands in on a back end
// that lacks its kernel, and is what the kernel is tested against.

namespace penlight::impl {

Tensor decompose(const Attention& attention, std::span<const Tensor> operands);
Tensor decompose(const Gru& gru, std::span<const Tensor> operands);
Tensor decompose(const Resample& resample, std::span<const Tensor> operands);
// These two are beside their operators, whose other forms they share code with.
Tensor decompose(const Sample& sample, std::span<const Tensor> operands);
Tensor decompose(const Bags& bags, std::span<const Tensor> operands);
// This one combines a narrow dtype.
Tensor decompose(const Scatter& scatter, std::span<const Tensor> operands);
// These two are quantized.
Tensor decompose(const MatMul& matmul, std::span<const Tensor> operands);
Tensor decompose(const Conv& conv, std::span<const Tensor> operands);

/// Whether `record_fused` would record the primitive itself.
template <class P>
bool stays_fused(const P& primitive, std::span<const Tensor> operands) {
  std::vector<TensorType> types(operands.size());
  std::ranges::transform(operands, types.begin(), &Tensor::type);
  primitive.infer(types);
  return std::ranges::none_of(operands, is_tracked) &&
         Recorder::current().has_kernel(PrimitiveBytes::of(primitive), types);
}

template <class P>
Tensor record_fused(const P& primitive, const std::vector<Tensor>& operands) {
  return stays_fused(primitive, operands) ? record(primitive, operands) : decompose(primitive, operands);
}

/// The first part of attention's decomposition: the weights that each query gives to the values.
Tensor attention_weights(const Attention& attention, std::span<const Tensor> operands);

/// One step of a GRU, from the input's and the state's shares of the gates.
Tensor gru_step(const Tensor& of_input, const Tensor& of_state, const Tensor& state);

}  // namespace penlight::impl
