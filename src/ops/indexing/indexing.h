#pragma once

#include <cstdint>

#include "graph/tensor.h"

namespace penlight::impl {

/// `index` as int64. Throws, with advice, unless it is int32 or int64.
Tensor as_indices(const Tensor& index);

Tensor gather(const Tensor& self, int64_t dim, const Tensor& index);
Tensor index_select(const Tensor& self, int64_t dim, const Tensor& index);

/// `self` with the slices at `index` replaced by, or added to, those of `source`, which broadcasts.
Tensor index_update(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, bool accumulate);

}  // namespace penlight::impl
