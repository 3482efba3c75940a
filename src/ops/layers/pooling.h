#pragma once

#include <cstdint>
#include "graph/primitives.h"
#include "ops/arguments.h"

namespace penlight::impl {

// Along the last dimension of a matrix.
Tensor avg_pool_rows(const Tensor& self, int64_t kernel, int64_t stride, int64_t padding, bool ceil_mode,
                     bool count_include_pad, OptionalInt divisor);
Tensor adaptive_avg_pool_rows(const Tensor& self, int64_t output_size);

// For each of the maxima that a primitive gave, the first place in its plane that has it.
Tensor places_of_maxima(const Pool& pool, const Tensor& images, const Tensor& maxima);
Tensor places_of_maxima(const AdaptivePool& pool, const Tensor& images, const Tensor& maxima);

}  // namespace penlight::impl
