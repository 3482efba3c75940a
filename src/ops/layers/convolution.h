#pragma once

#include "ops/arguments.h"

namespace penlight::impl {

/// A convolution of any rank, plain or transposed, of an input with or without a batch dimension.
Tensor general_convolution(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, const Dims& stride,
                           const Dims& padding, const Dims& dilation, bool transposed, const Dims& output_padding,
                           int64_t groups);

}  // namespace penlight::impl
