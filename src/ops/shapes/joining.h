#pragma once

#include <cstdint>
#include <vector>

#include "graph/tensor.h"

namespace penlight::impl {

/// Contiguous, from tensors of one dtype and rank. `cat` adds PyTorch's promotion and layout to it.
Tensor join(const std::vector<Tensor>& parts, int64_t dim);
Tensor cat(const std::vector<Tensor>& tensors, int64_t dim);
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim);

/// `count` views of equal size.
std::vector<Tensor> split_evenly(const Tensor& self, int64_t count, int64_t dim);
std::vector<Tensor> unbind(const Tensor& self, int64_t dim);

}  // namespace penlight::impl
