#pragma once

#include "ops/arguments.h"

namespace penlight::impl {

/// The sum of squared deviations over the count less `correction`.
Tensor variance(const Tensor& self, const OptionalDims& dims, double correction, bool keepdim);

/// The p-norm, for any `order` including 0 and the infinities.
Tensor vector_norm(const Tensor& self, double order, const OptionalDims& dims, bool keepdim);

}  // namespace penlight::impl
