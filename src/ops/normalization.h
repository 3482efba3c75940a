#pragma once

#include "ops/arguments.h"

namespace penlight::impl {

Tensor layer_norm(const Tensor& input, const Dims& shape, const OptionalTensor& weight, const OptionalTensor& bias,
                  double eps);

}  // namespace penlight::impl
