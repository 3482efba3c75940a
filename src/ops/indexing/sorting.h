#pragma once

#include <cstdint>

#include "graph/tensor.h"
#include "ops/term.h"

namespace penlight::impl {

/// The position of the first maximum or minimum along `dim`, which is kept with a size of 1. NaN is both.
Tensor first_extreme(const Tensor& x, int64_t dim, bool maximum);

/// Stable, with NaN as the largest.
Tensor argsort(const Tensor& self, int64_t dim, bool descending);

/// The first `count` positions of `argsort`.
Tensor leading_positions(const Tensor& x, int64_t dim, int64_t count, bool descending);

/// As `torch.searchsorted`: how many of the last dimension of `sorted` are below each value, or with `right` not above.
Tensor search_sorted(const Tensor& sorted, const Term& values, bool right);

}  // namespace penlight::impl
