#pragma once

#include <array>
#include <cstdint>

#include "backends/cpu/simd/simd.h"

namespace penlight::impl::cpu {

/// A weighted sum of rows that lie anywhere. It collects some at a time, so that the sums stay in registers.
class RowSum {
 public:
  RowSum(const Simd& simd, int64_t width, float* out) : simd_(simd), width_(width), out_(out) {}

  void add(const float* row, float weight) {
    if (count_ == kMostRows) finish();
    rows_[count_] = row;
    weights_[count_++] = weight;
  }

  void finish() {
    simd_.sum_rows({rows_.data(), weights_.data(), count_, width_, has_begun_, out_});
    count_ = 0;
    has_begun_ = true;
  }

 private:
  static constexpr int64_t kMostRows = 128;

  const Simd& simd_;
  int64_t width_;
  float* out_;
  int64_t count_ = 0;
  bool has_begun_ = false;
  std::array<const float*, kMostRows> rows_;
  std::array<float, kMostRows> weights_;
};

}  // namespace penlight::impl::cpu
