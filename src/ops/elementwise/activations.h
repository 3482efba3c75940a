#pragma once

#include <cstdint>

#include "graph/tensor.h"

namespace penlight::impl {

Tensor softmax(const Tensor& self, int64_t dim);
Tensor log_softmax(const Tensor& self, int64_t dim);
Tensor log_sigmoid(const Tensor& self);

}  // namespace penlight::impl
