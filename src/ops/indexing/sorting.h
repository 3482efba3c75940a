#pragma once

#include <cstdint>

#include "graph/tensor.h"

namespace penlight::impl {

/// The position of the first maximum or minimum along `dim`, which is kept with a size of 1. NaN is both.
Tensor first_extreme(const Tensor& x, int64_t dim, bool maximum);

/// Stable, with NaN as the largest.
Tensor argsort(const Tensor& self, int64_t dim, bool descending);

}  // namespace penlight::impl
