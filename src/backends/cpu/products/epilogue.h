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

/// The same for a kernel that leaves its sums in memory, as those that read bytes do.
class BoundRescale {
 public:
  BoundRescale(const Epilogue& epilogue, DType result, const KernelCall& call, const Simd& simd)
      : floats_(epilogue, call, simd), simd_(simd), is_signed_(result == DType::Int8) {
    const float* scale = epilogue.scale == Epilogue::kAbsent ? nullptr : call.in<float>(epilogue.scale);
    whole_ = {0, 0, 0, 0, scale, floats_.finish, is_integer(result), epilogue.shift};
    // Bounds on the bytes become bounds on what is rounded.
    for (float* bound : {&whole_.finish.lower, &whole_.finish.upper}) {
      const auto unshifted = [&](int index) {
        const int32_t byte = *call.in<uint8_t>(index);
        return static_cast<float>((result == DType::Int8 ? (byte ^ 0x80) - 0x80 : byte) - epilogue.shift);
      };
      if (epilogue.least != Epilogue::kAbsent) *bound = std::max(*bound, unshifted(epilogue.least));
      if (epilogue.most != Epilogue::kAbsent) *bound = std::min(*bound, unshifted(epilogue.most));
    }
  }

  /// Whether the results are bytes that a kernel can make itself.
  bool only_narrows() const { return whole_.narrows && whole_.finish.residual == nullptr; }
  /// How, from that column on.
  Narrowing narrowing(int64_t column) const {
    const Finish<float>& finish = whole_.finish;
    return {whole_.scale != nullptr ? whole_.scale + column : nullptr,
            finish.advanced(0, column).bias,
            std::min(finish.lower, finish.upper),
            finish.upper,
            whole_.shift,
            is_signed_};
  }

  /// Where a block of results lies among all of them.
  struct Block {
    int64_t rows;
    int64_t columns;
    int64_t stride;
    int64_t first_element;
    int64_t first_column;
  };

  template <class Sum>
  void store(const Sum* sums, int64_t sum_stride, const Block& block, std::byte* out) const {
    Rescale how = whole_;
    how.rows = block.rows;
    how.columns = block.columns;
    how.sum_stride = sum_stride;
    how.out_stride = block.stride;
    how.finish = how.finish.advanced(block.first_element, block.first_column);
    if (how.scale != nullptr) how.scale += block.first_column;
    if constexpr (std::is_same_v<Sum, float>) {
      simd_.rescale_floats(sums, how, out);
    } else {
      simd_.rescale_integers(sums, how, out);
    }
    if (!how.narrows) floats_.activate(reinterpret_cast<float*>(out), block.rows, block.columns, block.stride);
  }

 private:
  BoundEpilogue<float> floats_;
  const Simd& simd_;
  bool is_signed_;
  Rescale whole_{};
};

}  // namespace penlight::impl::cpu
