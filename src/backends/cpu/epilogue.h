#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/cpu/context.h"

namespace penlight::impl::cpu {

/// A node's Epilogue with one call's operands.
template <class T>
class BoundEpilogue {
 public:
  BoundEpilogue(const Epilogue& epilogue, const KernelCall& call, const Simd& simd) {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    const auto operand = [&](int index) { return index == Epilogue::kAbsent ? nullptr : call.in<T>(index); };
    const T* lower = operand(epilogue.lower);
    const T* upper = operand(epilogue.upper);
    finish = {operand(epilogue.bias), operand(epilogue.residual), lower != nullptr || upper != nullptr,
              lower != nullptr ? *lower : -kInfinity, upper != nullptr ? *upper : kInfinity};
    has_nan_bound_ = std::isnan(finish.lower) || std::isnan(finish.upper);
    if (epilogue.activation) activation_ = simd.float_loop(*epilogue.activation);
  }

  /// The part that is not done in registers. It follows a kernel at once, while the results are in the cache.
  void activate(T* out, int64_t rows, int64_t columns, int64_t stride) const {
    if (activation_ == nullptr && !has_nan_bound_) return;
    if (columns == stride) columns *= std::exchange(rows, 1);
    for (T* row = out; rows-- > 0; row += rows > 0 ? stride : 0) {
      if (has_nan_bound_) std::fill_n(row, columns, std::numeric_limits<T>::quiet_NaN());
      if (activation_ != nullptr) activation_(row, nullptr, nullptr, row, columns);
    }
  }

  Finish<T> finish;

 private:
  ElementLoop activation_ = nullptr;
  bool has_nan_bound_ = false;  // The kernels' clamp would ignore it, but in PyTorch it makes every result NaN.
};

}  // namespace penlight::impl::cpu
