#pragma once

#include <cstdint>
#include <optional>

#include "graph/tensor.h"

namespace penlight::impl {

// Each of these gives a new tensor on the same storage, and takes dimensions that count from the end.

/// Copies if strides can't express the shape. One size may be -1.
Tensor reshape(const Tensor& self, const Dims& shape);
Tensor flatten(const Tensor& self, int64_t start_dim = 0, int64_t end_dim = -1);
Tensor unflatten(const Tensor& self, int64_t dim, const Dims& sizes);
/// A size of -1 keeps the dimension's own.
Tensor expand(const Tensor& self, const Dims& sizes);
Tensor unsqueeze(const Tensor& self, int64_t dim);
Tensor squeeze(const Tensor& self, int64_t dim);
Tensor permute(const Tensor& self, const Dims& dims);
Tensor transpose(const Tensor& self, int64_t dim0, int64_t dim1);
Tensor movedim(const Tensor& self, int64_t source, int64_t destination);

Tensor select(const Tensor& self, int64_t dim, int64_t index);
Tensor narrow(const Tensor& self, int64_t dim, int64_t start, int64_t length);
/// Python's `[start:end:step]`.
Tensor slice(const Tensor& self, int64_t dim, std::optional<int64_t> start, std::optional<int64_t> end, int64_t step);
Tensor unfold(const Tensor& self, int64_t dim, int64_t size, int64_t step);
Tensor diagonal(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2);

/// As `torch.atleast_3d` and its like.
Tensor at_least(const Tensor& self, int rank);

/// A vector as a tensor of `rank` that broadcasts along every dimension but `dim`.
Tensor along(const Tensor& vector, int dim, int rank);

/// With `dim` last, as the primitives on rows want it; a 0-d tensor is one row. `from_rows` undoes that.
Tensor to_rows(const Tensor& x, int64_t dim);
Tensor from_rows(const Tensor& rows, int64_t dim, int rank);

}  // namespace penlight::impl
