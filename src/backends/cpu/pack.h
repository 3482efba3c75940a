#pragma once

#include <optional>

#include "backends/cpu/simd/simd.h"

namespace penlight::impl::cpu {

/// The values of `Pack::form`. "Panels" are what `Gemm::weights` describes.
enum class WeightForm : int64_t {
  Matrices,   // [..., K, N]: panels for each matrix.
  Filters,    // [M, C, kH, kW]: panels for each group, with rows in the order kH, kW, C.
  Depthwise,  // [C, 1, kH, kW] as [kH, kW, C].
  Winograd,   // [M, C, 3, 3]: panels of C rows for each of the 36 points.
};

/// The elements in the panels of one matrix.
inline int64_t panels_size(int64_t rows, int64_t columns, int64_t lanes) { return rows * round_up(columns, lanes); }

/// For the weights of `conv`, or for matrices if it is null.
Pack plain_packing(const Conv* conv, const TensorType& weights, const Simd& simd);

/// For the convolutions that Winograd's method makes faster.
std::optional<Pack> winograd_packing(const Conv& conv, const TensorType& weights, const Simd& simd);

}  // namespace penlight::impl::cpu
