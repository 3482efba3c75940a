#pragma once

#include "ops/arguments.h"

namespace penlight::impl {

Tensor matmul(const Tensor& self, const Tensor& other);
Tensor linear(const Tensor& input, const Tensor& weight, const OptionalTensor& bias);

}  // namespace penlight::impl
