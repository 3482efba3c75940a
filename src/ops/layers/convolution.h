#pragma once

#include "ops/arguments.h"

namespace penlight::impl {

/// A convolution of any rank, plain or transposed, of an input with or without a batch dimension.
Tensor general_convolution(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, const Dims& stride,
                           const Dims& padding, const Dims& dilation, bool transposed, const Dims& output_padding,
                           int64_t groups);

/// The float32 sums of pictures and weights that are 8-bit integers and fit together, without dilation.
Tensor transposed_int8_convolution(const Tensor& input, const Tensor& weight, const Tensor& zero_point,
                                   const Dims& stride, const Dims& padding, const Dims& output_padding, int64_t groups);

}  // namespace penlight::impl
