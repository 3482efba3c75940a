#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/simd/unroll.h"
#include "core/dtype.h"

// Products of 8-bit integers with exact 32-bit sums, and of 16-bit floats with sums of float32. Highway 1.0.3 lacks
// these instructions, so each has a small file of intrinsics.

namespace penlight::impl::cpu {

/// From a layer's sums to its 8-bit results: times a scale, plus a bias, held between the bounds, rounded and shifted.
/// Results of float16 have only the bias and the bounds.
struct Narrowing {
  const float* scale;  // For each column, or null.
  const float* bias;   // The same.
  float lower;
  float upper;
  int32_t shift;
  bool is_signed;
};

/// Rows by one panel of weights. A row is `run` elements at each of the `taps` offsets from its pointer.
struct NarrowPanel {
  const std::byte* const* rows;  // Of the kernel's `row_dtype`.
  int64_t row_count;
  std::span<const int64_t> taps;  // In bytes.
  int64_t run;                    // For integers, whole steps.
  /// [taps, run / group, columns, group], where the columns are whole vectors, and at most `panel_columns`.
  const int8_t* weights;
  int64_t columns;
  const int32_t* start;  // What each column's sums of integers start from.
  void* sums;            // In rows of `panel_columns`.
  /// If it is set, a kernel that can narrow writes the first `width` results of each row there instead.
  uint8_t* out = nullptr;
  int64_t out_stride = 0;
  int64_t width = 0;
  Narrowing narrowing = {};
};

/// One row of the result of a 3 by 3 depthwise layer, with a stride of 1 or 2, in channels-last. Its elements are
/// bytes, or those of a kernel for 16-bit floats.
struct NarrowDepthwiseRow {
  std::array<const uint8_t*, 3> input;
  int64_t input_width;
  bool is_signed;
  uint8_t zero_point;     // As it is stored.
  const int8_t* weights;  // [3, 3, channels]
  int64_t channels;       // At least 16.
  int64_t stride;
  int64_t pad_before;
  uint8_t* out;
  int64_t out_width;
  Narrowing narrowing;

  /// The results before this one read no padding on their right. The stride is given so that it can be a constant.
  int64_t inner_end(int64_t known_stride) const {
    return std::min(out_width, (input_width + pad_before + known_stride - 3) / known_stride);
  }
};

struct NarrowKernel {
  DType row_dtype;  // UInt8, Int8, Int16 holding unsigned bytes, or a 16-bit float, which the weights then are too.
  int64_t group;    // The elements of a row that one instruction takes.
  int64_t step;     // A tap's length is a multiple of this.
  int64_t lanes;
  int64_t panel_columns;
  int64_t tile_rows;
  void (*multiply)(const NarrowPanel& panel);
  /// It narrows a panel whose width is a multiple of this, or none if it is 0.
  int64_t narrowed_multiple;
  /// Null where widening the bytes to floats is as fast.
  void (*depthwise)(const NarrowDepthwiseRow& row);
};

// Each is null if this build can't have it. Only a CPU with those instructions may run it.
const NarrowKernel* avx2_int8();
const NarrowKernel* vnni_int8();
const NarrowKernel* dot_product_int8();
const NarrowKernel* i8mm_int8();
const NarrowKernel* wasm_int8();
const NarrowKernel* neon_float16();
const NarrowKernel* avx512_bfloat16();
void dot_product_depthwise(const NarrowDepthwiseRow& row);

/// A step of AVX-512 reads four cache lines of weights, so each of the first four tiles fetches one of the next
/// panel's. This is the distance to them.
inline uintptr_t share_of_next_panel(const NarrowPanel& panel, int64_t row_bytes, int64_t tile) {
  return static_cast<uintptr_t>(tile < 4 ? std::ssize(panel.taps) * panel.run * row_bytes + tile * 64 : 0);
}

/// Calls `Tiles::run<height, vectors>(panel, first row)` for `count` tiles.
template <class Tiles, int kRows = Tiles::kMostRows, int kVectors = Tiles::kMostVectors>
void run_tiles(const NarrowPanel& panel, int64_t height, int64_t first, int64_t count) {
  if constexpr (kVectors > 1) {
    if (panel.columns < kVectors * Tiles::kLanes)
      return run_tiles<Tiles, kRows, kVectors - 1>(panel, height, first, count);
  }
  if constexpr (kRows > 1) {
    if (height < kRows) return run_tiles<Tiles, kRows - 1, kVectors>(panel, height, first, count);
  }
  for (int64_t i = 0; i < count; ++i) Tiles::template run<kRows, kVectors>(panel, first + i * kRows);
}

template <class Tiles>
void multiply_in_tiles(const NarrowPanel& panel) {
  const int64_t tiles = (panel.row_count + Tiles::kMostRows - 1) / Tiles::kMostRows;
  const int64_t height = panel.row_count / tiles;
  const int64_t taller = panel.row_count % tiles;
  if (taller > 0) run_tiles<Tiles>(panel, height + 1, 0, taller);
  run_tiles<Tiles>(panel, height, taller * (height + 1), tiles - taller);
}

template <class Tiles>
constexpr NarrowKernel narrow_kernel(DType row_dtype, int64_t narrowed_multiple = 0,
                                     void (*depthwise)(const NarrowDepthwiseRow&) = nullptr) {
  return {row_dtype,
          Tiles::kGroup,
          Tiles::kStep,
          Tiles::kLanes,
          Tiles::kLanes * Tiles::kMostVectors,
          Tiles::kMostRows,
          multiply_in_tiles<Tiles>,
          narrowed_multiple,
          depthwise};
}

}  // namespace penlight::impl::cpu
