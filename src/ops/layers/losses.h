#pragma once

#include <cstdint>
#include "ops/arguments.h"

namespace penlight::impl {

// What a loss does with the values for the samples. The numbers are PyTorch's.
constexpr int64_t kEachLoss = 0;
constexpr int64_t kMeanLoss = 1;
constexpr int64_t kSummedLoss = 2;

/// A mean divides by `count`.
Tensor total(const Tensor& losses, int64_t reduction, const Term& count);
Tensor total(const Tensor& losses, int64_t reduction);

}  // namespace penlight::impl
