#pragma once

#include <cstdint>
#include "ops/arguments.h"

namespace penlight::impl {

// Along the last dimension of a matrix.
Tensor avg_pool_rows(const Tensor& self, int64_t kernel, int64_t stride, int64_t padding, bool ceil_mode,
                     bool count_include_pad, OptionalInt divisor);
Tensor adaptive_avg_pool_rows(const Tensor& self, int64_t output_size);

}  // namespace penlight::impl
