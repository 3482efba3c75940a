// Blocks for a CPU without products of bytes, in the compiler's own vectors. Floats hold a block's sums exactly.

#include <cstring>

#include "backends/cpu/simd/blocks.h"
#include "backends/cpu/simd/unroll.h"

#define PENLIGHT_TARGET

namespace penlight::impl::cpu {
namespace {

struct Isa {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  static constexpr int kRows = 4;
  static constexpr int64_t kStep = 4;
  static constexpr bool kHasSignedBytes = false;

  static Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
  static Floats load_bfloat16(const std::byte* from) {
    uint16_t __attribute__((vector_size(8))) halves;
    std::memcpy(&halves, from, sizeof(halves));
    using Words = uint32_t __attribute__((vector_size(16)));
    return reinterpret_cast<Floats>(__builtin_convertvector(halves, Words) << 16);
  }

  template <int kHeight, int kBits>
  static void add_products(const std::byte* weights, const InputBlock* const* blocks, Ints (*dots)[2]) {
    float x[kHeight][kBlockLength];
    for (int r = 0; r < kHeight; ++r) {
      for (int i = 0; i < kBlockLength; ++i) x[r][i] = blocks[r]->codes[i];
    }
    Floats sums[kHeight][2] = {};
    for (int64_t run = 0; run < 8; ++run) {
      PENLIGHT_UNROLL for (int64_t v = 0; v < 2; ++v) {
        Ints words;
        std::memcpy(&words, weights + (run % kBits * 2 + v) * sizeof(words), sizeof(words));
        if (kBits == 4 && run >= 4) words >>= 4;
        PENLIGHT_UNROLL for (int i = 0; i < kStep; ++i) {
          const Floats w = __builtin_convertvector(words >> (8 * i) & ((1 << kBits) - 1), Floats);
          PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) sums[r][v] += w * x[r][run * kStep + i];
        }
      }
    }
    PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) {
      PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) dots[r][v] += __builtin_convertvector(sums[r][v], Ints);
    }
  }
};

#include "backends/cpu/simd/block_tiles-inl.h"

}  // namespace

const BlockKernel* portable_blocks() { return &kBlockKernel; }

}  // namespace penlight::impl::cpu
