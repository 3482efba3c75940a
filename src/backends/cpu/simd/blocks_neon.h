#pragma once

#ifdef __aarch64__

#include <arm_neon.h>

#include <cstddef>

namespace penlight::impl::cpu {

/// What Arm's two kernels for blocks share.
struct NeonBlocks {
  using Floats = float32x4_t;
  using Ints = int32x4_t;
  static constexpr int kRows = 4;
  static constexpr bool kHasSignedBytes = true;

  static Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  static Floats load_bfloat16(const std::byte* from) {
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(reinterpret_cast<const uint16_t*>(from)), 16));
  }

  /// One of the eight vectors that meet a block's even elements, or its odd ones.
  template <int kBits>
  static int8x16_t load_weights(const std::byte* block, int64_t half, int64_t vector) {
    const uint8x16_t bytes =
        vld1q_u8(reinterpret_cast<const uint8_t*>(block) + 16 * (kBits == 8 ? 8 * half + vector : vector));
    return vreinterpretq_s8_u8(kBits == 8 ? bytes : half == 0 ? vandq_u8(bytes, vdupq_n_u8(15)) : vshrq_n_u8(bytes, 4));
  }
};

}  // namespace penlight::impl::cpu

#endif
