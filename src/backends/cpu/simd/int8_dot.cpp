// Arm's sdot adds four products of signed bytes to each lane.

#include "backends/cpu/simd/narrow.h"
#include "backends/cpu/simd/narrowing_neon.h"

// Before release 16, clang declares the intrinsics only if the whole build may use them.
#if defined(__aarch64__) && (!defined(__clang__) || __clang_major__ >= 16)

#include <arm_neon.h>

#ifdef __clang__
#define PENLIGHT_TARGET __attribute__((target("dotprod")))
#else
#define PENLIGHT_TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#endif

namespace penlight::impl::cpu {
namespace {

struct Tiles {
  static constexpr int64_t kGroup = 4;
  static constexpr int64_t kStep = 2 * kGroup;
  static constexpr int64_t kLanes = 4;
  static constexpr int kMostRows = 5;
  static constexpr int kMostVectors = 4;

  template <int kRows, int kVectors>
  PENLIGHT_TARGET static void run(const NarrowPanel& panel, int64_t first) {
    int32x4_t sums[kRows][kVectors];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = vld1q_s32(panel.start + v * kLanes);
    }
    const int8_t* rows[kRows];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = reinterpret_cast<const int8_t*>(panel.rows[first + r]);
    const int8_t* weights = panel.weights;
    // One load of a row serves two groups.
    for (const int64_t tap : panel.taps) {
      for (int64_t at = tap, end = tap + panel.run; at < end; at += kStep, weights += 32 * kVectors) {
        int8x16_t w = vld1q_s8(weights);
        int8x8_t x[kRows];
        PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) x[r] = vld1_s8(rows[r] + at);
        PENLIGHT_UNROLL for (int64_t i = 0; i < int64_t{2} * kVectors; ++i) {
          const int8x16_t next = i + 1 < int64_t{2} * kVectors ? vld1q_s8(weights + 16 * (i + 1)) : w;
          keep_order();
          PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
            int32x4_t& sum = sums[r][i % kVectors];
            sum = i < kVectors ? vdotq_lane_s32(sum, w, x[r], 0) : vdotq_lane_s32(sum, w, x[r], 1);
          }
          w = next;
        }
      }
    }
    store_neon_tile<kRows, kVectors>(
        panel, first, [&](int r, int32x4_t* row) __attribute__((always_inline)) {
          PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) row[v] = sums[r][v];
        });
  }
};

constexpr NarrowKernel kKernel = narrow_kernel<Tiles>(DType::Int8, Tiles::kLanes, dot_product_depthwise);

// Sixteen channels of three rows, as the four bytes that one lane multiplies.
struct Stacked {
  int8x16_t quarters[4];
};

[[gnu::always_inline]] inline Stacked stacked(int8x16_t top, int8x16_t middle, int8x16_t bottom) {
  const int8x16x2_t upper = vzipq_s8(top, middle);
  const int8x16x2_t lower = vzipq_s8(bottom, vdupq_n_s8(0));
  Stacked result;
  PENLIGHT_UNROLL for (size_t half = 0; half < 2; ++half) {
    const int16x8x2_t both = vzipq_s16(vreinterpretq_s16_s8(upper.val[half]), vreinterpretq_s16_s8(lower.val[half]));
    result.quarters[2 * half] = vreinterpretq_s8_s16(both.val[0]);
    result.quarters[2 * half + 1] = vreinterpretq_s8_s16(both.val[1]);
  }
  return result;
}

template <int kStride>
PENLIGHT_TARGET void slide_bytes(const NarrowDepthwiseRow& shared, int64_t c) {
  const NarrowDepthwiseRow row = shared;  // A copy, which the stores can't change.
  const NeonNarrower<4> narrower(row.narrowing, c);
  const int64_t channels = row.channels;
  const uint8x16_t flip = vdupq_n_u8(row.is_signed ? 0 : 0x80);
  const int8x16_t zero_point = vreinterpretq_s8_u8(veorq_u8(vdupq_n_u8(row.zero_point), flip));
  Stacked w[3];
  PENLIGHT_UNROLL for (int kx = 0; kx < 3; ++kx) {
    const int8_t* top = row.weights + kx * channels + c;
    w[kx] = stacked(vld1q_s8(top), vld1q_s8(top + 3 * channels), vld1q_s8(top + 6 * channels));
  }
  int32x4_t starts[4];
  PENLIGHT_UNROLL for (int64_t v = 0; v < 4; ++v) {
    starts[v] = vdupq_n_s32(0);
    PENLIGHT_UNROLL for (const Stacked& column : w) starts[v] = vdotq_s32(starts[v], column.quarters[v], zero_point);
    starts[v] = vnegq_s32(starts[v]);
  }
  const auto inner_pixel = [&](int64_t x) __attribute__((always_inline)) {
    const auto load = [&](int ky) {
      return vreinterpretq_s8_u8(veorq_u8(vld1q_u8(row.input[ky] + x * channels + c), flip));
    };
    return stacked(load(0), load(1), load(2));
  };
  const auto any_pixel = [&](int64_t x) __attribute__((always_inline)) {
    const bool is_inside = static_cast<uint64_t>(x) < static_cast<uint64_t>(row.input_width);
    return is_inside ? inner_pixel(x) : stacked(zero_point, zero_point, zero_point);
  };
  Stacked left = any_pixel(-row.pad_before);
  Stacked middle = any_pixel(1 - row.pad_before);
  const auto step = [&](int64_t x, const auto& pixel) PENLIGHT_TARGET __attribute__((always_inline)) {
    if constexpr (kStride == 2) middle = pixel(2 * x + 1 - row.pad_before);
    const Stacked right = pixel(kStride * x + 2 - row.pad_before);
    int32x4_t sums[4];
    PENLIGHT_UNROLL for (int v = 0; v < 4; ++v) {
      const int32x4_t sum = vdotq_s32(starts[v], w[0].quarters[v], left.quarters[v]);
      sums[v] = vdotq_s32(vdotq_s32(sum, w[1].quarters[v], middle.quarters[v]), w[2].quarters[v], right.quarters[v]);
    }
    narrower.store(sums, row.out + x * channels + c);
    left = kStride == 2 ? right : middle;
    middle = right;
  };
  const int64_t inner_end = row.inner_end(kStride);
  for (int64_t x = 0; x < row.out_width; ++x) {
    if (kStride * x + 1 >= row.pad_before) {
      for (; x < inner_end; ++x) step(x, inner_pixel);
    }
    if (x < row.out_width) step(x, any_pixel);
  }
}

}  // namespace

void dot_product_depthwise(const NarrowDepthwiseRow& row) {
  for (int64_t c = 0; c < row.channels; c += 16)
    (row.stride == 1 ? slide_bytes<1> : slide_bytes<2>)(row, c + 16 <= row.channels ? c : row.channels - 16);
}

const NarrowKernel* dot_product_int8() { return &kKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::NarrowKernel* penlight::impl::cpu::dot_product_int8() { return nullptr; }

#endif
