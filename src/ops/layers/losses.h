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

// With PyTorch's defaults, which give the mean over the samples.
Tensor mean_cross_entropy(const Tensor& logits, const Tensor& target, double label_smoothing);
Tensor mean_negative_log_likelihood(const Tensor& log_probabilities, const Tensor& labels);
Tensor mean_binary_cross_entropy(const Tensor& logits, const Tensor& target);
Tensor mean_huber_loss(const Tensor& self, const Tensor& target);

}  // namespace penlight::impl
