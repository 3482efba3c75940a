// Blocks with AVX2, whose product of bytes saturates at 16 bits. A block's products with nibbles just fit in that, so
// an 8-bit weight is taken as two of those.

#include <cstring>

#include "backends/cpu/simd/blocks.h"
#include "backends/cpu/simd/unroll.h"

#ifdef __x86_64__

#include <immintrin.h>

#define PENLIGHT_TARGET __attribute__((target("avx2,fma")))

namespace penlight::impl::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
struct Isa {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  static constexpr int kRows = 4;
  static constexpr int64_t kStep = 4;
  static constexpr bool kHasSignedBytes = false;

  PENLIGHT_TARGET static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  PENLIGHT_TARGET static Floats load_bfloat16(const std::byte* from) {
    const __m256i words = _mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
    return _mm256_castsi256_ps(_mm256_slli_epi32(words, 16));
  }

  template <int kHeight, int kBits>
  PENLIGHT_TARGET __attribute__((always_inline)) static void add_products(const std::byte* weights,
                                                                          const InputBlock* const* blocks,
                                                                          Ints (*dots)[2]) {
    PENLIGHT_UNROLL for (int pass = 0; pass < kBits / 4; ++pass) {
      __m256i sums[kHeight][2] = {};
      PENLIGHT_UNROLL for (int64_t run = 0; run < 8; ++run) {
        const bool is_high = kBits == 8 ? pass == 1 : run >= 4;
        __m256i w[2];
        PENLIGHT_UNROLL for (int64_t v = 0; v < 2; ++v) {
          w[v] = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(weights) + run % kBits * 2 + v);
          w[v] = _mm256_and_si256(is_high ? _mm256_srli_epi16(w[v], 4) : w[v], _mm256_set1_epi8(15));
        }
        PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) {
          int32_t four = 0;
          std::memcpy(&four, &blocks[r]->codes[run * kStep], sizeof(four));
          const __m256i x = _mm256_set1_epi32(four);
          PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) {
            sums[r][v] = _mm256_add_epi16(sums[r][v], _mm256_maddubs_epi16(w[v], x));
            // Or the compiler would put the additions off, and spill all the products.
            asm("" : "+x"(sums[r][v]));
          }
        }
        asm("" : "+r"(weights));
      }
      const __m256i factor = _mm256_set1_epi16(pass == 0 ? 1 : 16);
      PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) {
        PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) dots[r][v] +=
            reinterpret_cast<Ints>(_mm256_madd_epi16(sums[r][v], factor));
      }
    }
  }
};
// NOLINTEND(portability-simd-intrinsics)

#include "backends/cpu/simd/block_tiles-inl.h"

}  // namespace

const BlockKernel* avx2_blocks() { return &kBlockKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::BlockKernel* penlight::impl::cpu::avx2_blocks() { return nullptr; }

#endif
