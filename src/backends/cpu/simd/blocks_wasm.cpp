// Blocks in WebAssembly. Relaxed SIMD has a product of bytes, of which one side must fit in seven bits, so an 8-bit
// weight is taken as two nibbles. Without it, the even and the odd bytes each go through the product of 16-bit numbers.

#include <cstring>

#include "backends/cpu/simd/blocks.h"
#include "backends/cpu/simd/unroll.h"

#ifdef __wasm_simd128__

#include <wasm_simd128.h>

#define PENLIGHT_TARGET

namespace penlight::impl::cpu {
namespace {

struct Isa {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = v128_t;
  static constexpr int kRows = 3;
  static constexpr int64_t kStep = 4;
  static constexpr bool kHasSignedBytes = false;

  static Floats load_bfloat16(const std::byte* from) {
    return reinterpret_cast<Floats>(wasm_i32x4_shl(wasm_u32x4_load16x4(from), 16));
  }

  static v128_t inputs_of(const InputBlock& block, int64_t run) {
    return wasm_v128_load32_splat(&block.codes[run * kStep]);
  }

#ifdef __wasm_relaxed_simd__
  static Floats multiply_add(Floats a, Floats b, Floats c) { return __builtin_wasm_relaxed_madd_f32x4(a, b, c); }

  template <int kHeight, int kBits>
  [[gnu::always_inline]] static void add_products(const std::byte* weights, const InputBlock* const* blocks,
                                                  Ints (*dots)[2]) {
    v128_t nibble = wasm_i8x16_const_splat(15);
    settle(nibble);
    PENLIGHT_UNROLL for (int half = 0; half < 2; ++half) {
      // The high nibbles of 8-bit weights count 16 times, so they have sums of their own.
      const bool is_high = (kBits == 8) == (half == 0);
      Ints sums[kHeight][2];
      PENLIGHT_UNROLL for (int i = 0; i < 2 * kHeight; ++i) sums[i / 2][i % 2] =
          kBits == 8 && is_high ? Ints{} : dots[i / 2][i % 2];
      PENLIGHT_UNROLL for (int64_t run = 0; run < kBits; ++run) {
        v128_t w[2];
        PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) w[v] =
            wasm_u16x8_shr(wasm_v128_load(weights + (run * 2 + v) * sizeof(v128_t)), is_high ? 4 : 0) & nibble;
        PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) {
          const v128_t x = inputs_of(*blocks[r], kBits == 4 && is_high ? run + 4 : run);
          PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) sums[r][v] =
              wasm_i32x4_relaxed_dot_i8x16_i7x16_add(x, w[v], sums[r][v]);
          PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) settle(sums[r][v]);
        }
      }
      PENLIGHT_UNROLL for (int i = 0; i < 2 * kHeight; ++i) dots[i / 2][i % 2] =
          kBits == 8 && is_high ? dots[i / 2][i % 2] + (sums[i / 2][i % 2] << 4) : sums[i / 2][i % 2];
    }
  }
#else
  static Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }

  template <int kHeight, int kBits>
  [[gnu::always_inline]] static void add_products(const std::byte* weights, const InputBlock* const* blocks,
                                                  Ints (*dots)[2]) {
    v128_t code = wasm_i16x8_const_splat((1 << kBits) - 1);
    settle(code);
    PENLIGHT_UNROLL for (int64_t run = 0; run < 8; ++run) {
      const int shift = kBits == 4 && run >= 4 ? 4 : 0;
      v128_t even[2];
      v128_t odd[2];
      PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) {
        const v128_t bytes = wasm_v128_load(weights + (run % kBits * 2 + v) * sizeof(v128_t));
        even[v] = wasm_u16x8_shr(bytes, shift) & code;
        odd[v] = wasm_u16x8_shr(bytes, shift + 8) & code;
      }
      PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) {
        const v128_t x = inputs_of(*blocks[r], run);
        const v128_t even_x = wasm_i16x8_shr(wasm_i16x8_shl(x, 8), 8);
        const v128_t odd_x = wasm_i16x8_shr(x, 8);
        PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) dots[r][v] +=
            wasm_i32x4_dot_i16x8(even[v], even_x) + wasm_i32x4_dot_i16x8(odd[v], odd_x);
        PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) settle(dots[r][v]);
      }
    }
  }
#endif
};

#include "backends/cpu/simd/block_tiles-inl.h"

}  // namespace

const BlockKernel* wasm_blocks() { return &kBlockKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::BlockKernel* penlight::impl::cpu::wasm_blocks() { return nullptr; }

#endif
