// Blocks with AVX-512 VNNI, which adds four products of unsigned and signed bytes to each lane.

#include <cstring>

#include "backends/cpu/simd/blocks.h"
#include "backends/cpu/simd/unroll.h"

#ifdef __x86_64__

#include <immintrin.h>

#define PENLIGHT_TARGET __attribute__((target("avx512f,avx512bw,avx512vnni")))

namespace penlight::impl::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
struct Isa {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));
  static constexpr int kRows = 6;
  static constexpr int64_t kStep = 4;
  static constexpr bool kHasSignedBytes = false;

  PENLIGHT_TARGET static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  PENLIGHT_TARGET static Floats load_bfloat16(const std::byte* from) {
    const __m512i words =
        _mm512_maskz_cvtepu16_epi32(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
    return _mm512_castsi512_ps(_mm512_maskz_slli_epi32(0xffff, words, 16));
  }

  template <int kHeight, int kBits>
  PENLIGHT_TARGET __attribute__((always_inline)) static void add_products(const std::byte* weights,
                                                                          const InputBlock* const* blocks,
                                                                          Ints (*dots)[2]) {
    PENLIGHT_UNROLL for (int64_t i = 0; i < 8; ++i) {
      // With 4 bits, each run of bytes serves twice in a row.
      const int64_t run = kBits == 8 ? i : i / 2 + i % 2 * 4;
      __m512i w[2];
      PENLIGHT_UNROLL for (int64_t v = 0; v < 2; ++v) {
        w[v] = _mm512_loadu_si512(weights + (run % kBits * 2 + v) * 64);
        if (kBits == 4) w[v] = _mm512_and_si512(run < 4 ? w[v] : _mm512_srli_epi16(w[v], 4), _mm512_set1_epi8(15));
      }
      PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) {
        int32_t four = 0;
        std::memcpy(&four, &blocks[r]->codes[run * kStep], sizeof(four));
        const __m512i x = _mm512_set1_epi32(four);
        PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) dots[r][v] =
            reinterpret_cast<Ints>(_mm512_dpbusd_epi32(reinterpret_cast<__m512i>(dots[r][v]), w[v], x));
      }
    }
  }
};
// NOLINTEND(portability-simd-intrinsics)

#include "backends/cpu/simd/block_tiles-inl.h"

}  // namespace

const BlockKernel* vnni_blocks() { return &kBlockKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::BlockKernel* penlight::impl::cpu::vnni_blocks() { return nullptr; }

#endif
