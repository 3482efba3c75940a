#pragma once

#include <cstdint>
#include <limits>

#include "core/dtype.h"

namespace penlight::impl {

/// Truncates toward zero. NaN and values out of range give the lowest int64, as on x86, where C++ leaves them
/// undefined.
constexpr int64_t truncate_to_int(double value) {
  return value >= -0x1p63 && value < 0x1p63 ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min();
}

/// Converts `count` adjacent elements between two real dtypes, as PyTorch's casts do.
void convert(const void* from, DType from_dtype, void* to, DType to_dtype, int64_t count);

}  // namespace penlight::impl
