#pragma once

#include "graph/primitives.h"
#include "ops/arguments.h"

namespace penlight::impl {

// In each of these, absent or empty `dims` mean every dimension.

/// In the dtype of `x`.
Tensor reduce(const Tensor& x, Reduction reduction, const OptionalDims& dims, bool keepdim);
/// Integers and bool add up in int64.
Tensor sum(const Tensor& self, const OptionalDims& dims = {}, bool keepdim = false);
Tensor mean(const Tensor& self, const OptionalDims& dims = {}, bool keepdim = false);
Tensor all(const Tensor& self, const OptionalDims& dims, bool keepdim);
Tensor any(const Tensor& self, const OptionalDims& dims, bool keepdim);
Tensor cumsum(const Tensor& self, int64_t dim);
Tensor cumprod(const Tensor& self, int64_t dim);
Tensor logsumexp(const Tensor& self, const Dims& dims, bool keepdim);

/// How many elements of `x` go into each one of the result.
int64_t reduced_count(const Tensor& x, const OptionalDims& dims);

}  // namespace penlight::impl
