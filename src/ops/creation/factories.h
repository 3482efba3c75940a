#pragma once

#include <cstdint>

#include "ops/term.h"

namespace penlight::impl {

/// 0, 1, ..., count - 1 as int64.
Tensor iota(int64_t count);

/// One value seen at every position. It takes no memory, so it is not for handing to the model.
Tensor repeated(const Term& value, const Dims& sizes, DType dtype);

/// A new contiguous tensor.
Tensor full(const Dims& sizes, const Term& value, DType dtype);
Tensor linspace(const Scalar& start, const Scalar& end, int64_t steps, std::optional<DType> dtype);

}  // namespace penlight::impl
