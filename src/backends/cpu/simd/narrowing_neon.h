#pragma once

#ifdef __aarch64__

#include <arm_neon.h>

#include <cstring>

#include "backends/cpu/simd/narrow.h"

namespace penlight::impl::cpu {

/// A Narrowing of up to four vectors of sums, for Arm's kernels of 8-bit integers.
template <int kVectors>
class NeonNarrower {
 public:
  [[gnu::always_inline]] NeonNarrower(const Narrowing& how, int64_t column)
      : lower_(vdupq_n_s16(static_cast<int16_t>(vcvtns_s32_f32(how.lower)))),
        upper_(vdupq_n_s16(static_cast<int16_t>(vcvtns_s32_f32(how.upper)))),
        shift_(vdupq_n_u8(static_cast<uint8_t>(how.shift))) {
    PENLIGHT_UNROLL for (int64_t v = 0; v < kVectors; ++v) {
      scales_[v] = how.scale != nullptr ? vld1q_f32(how.scale + column + 4 * v) : vdupq_n_f32(1);
      biases_[v] = how.bias != nullptr ? vld1q_f32(how.bias + column + 4 * v) : vdupq_n_f32(0);
    }
  }

  [[gnu::always_inline]] void store(const int32x4_t (&sums)[kVectors], uint8_t* out) const {
    int16x4_t levels[kVectors];
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) levels[v] =
        vqmovn_s32(vcvtnq_s32_f32(vfmaq_f32(biases_[v], vcvtq_f32_s32(sums[v]), scales_[v])));
    // The conversions saturate, so the bounds can wait until there are 16 bits.
    const auto held = [&](int v) {
      const int16x8_t both = vcombine_s16(levels[v % kVectors], levels[(v + 1) % kVectors]);
      return vreinterpretq_u8_s16(vminq_s16(vmaxq_s16(both, lower_), upper_));
    };
    const uint8x16_t bytes = vaddq_u8(vuzp1q_u8(held(0), held(kVectors > 2 ? 2 : 0)), shift_);
    std::memcpy(out, &bytes, sizeof(int32_t) * kVectors);
  }

 private:
  int16x8_t lower_;
  int16x8_t upper_;
  uint8x16_t shift_;
  float32x4_t scales_[kVectors];
  float32x4_t biases_[kVectors];
};

/// Stores a tile that starts at the row `first`, as the panel asks. `row_of(r, sums)` gives a row's sums.
template <int kRows, int kVectors, class RowOf>
[[gnu::always_inline]] inline void store_neon_tile(const NarrowPanel& panel, int64_t first, const RowOf& row_of) {
  constexpr int64_t kPanelColumns = 16;
  int32x4_t sums[kVectors];
  if (panel.out == nullptr) {
    int32_t* out = static_cast<int32_t*>(panel.sums) + first * kPanelColumns;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += kPanelColumns) {
      row_of(r, sums);
      PENLIGHT_UNROLL for (int64_t v = 0; v < kVectors; ++v) vst1q_s32(out + 4 * v, sums[v]);
    }
    return;
  }
  const NeonNarrower<kVectors> narrower(panel.narrowing, 0);
  const int64_t stride = panel.out_stride;
  uint8_t* out = panel.out + first * stride;
  PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += stride) {
    row_of(r, sums);
    narrower.store(sums, out);
  }
}

}  // namespace penlight::impl::cpu

#endif
