#pragma once

#include <cstdint>
#include <string_view>

#include "ops/term.h"

namespace penlight::impl {

/// Adds `before` and `after` elements of `value` to a dimension, or removes them if the count is negative. If it adds
/// none, the result is a view.
Tensor pad_dim(const Tensor& x, int64_t dim, int64_t before, int64_t after, const Term& value = 0);

/// The same with copies of the tensor's own elements: `mode` is "reflect", "replicate" or "circular".
Tensor extend_dim(const Tensor& x, int64_t dim, int64_t before, int64_t after, std::string_view mode);

/// `index_select`, for positions that are known to lie inside.
Tensor take_along(const Tensor& x, int64_t dim, const Tensor& positions);

}  // namespace penlight::impl
