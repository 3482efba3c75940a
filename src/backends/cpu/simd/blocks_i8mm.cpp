// Blocks with Arm's smmla, which multiplies two rows of eight signed bytes by two columns, into a square of sums.

#include <cstring>

#include "backends/cpu/simd/blocks.h"
#include "backends/cpu/simd/blocks_neon.h"
#include "backends/cpu/simd/unroll.h"

// Before release 16, clang declares the intrinsics only if the whole build may use them.
#if defined(__aarch64__) && (!defined(__clang__) || __clang_major__ >= 16)

#include <arm_neon.h>

#ifdef __clang__
#define PENLIGHT_TARGET __attribute__((target("i8mm")))
#else
#define PENLIGHT_TARGET __attribute__((target("arch=armv8.2-a+i8mm")))
#endif

namespace penlight::impl::cpu {
namespace {

struct Isa : NeonBlocks {
  static constexpr int64_t kStep = 8;

  template <int kHeight, int kBits>
  PENLIGHT_TARGET __attribute__((always_inline)) static void add_products(const std::byte* weights,
                                                                          const InputBlock* const* blocks,
                                                                          Ints (*dots)[2]) {
    constexpr int kPairs = (kHeight + 1) / 2;
    int32x4_t squares[kPairs][4] = {};
    PENLIGHT_UNROLL for (int64_t run = 0; run < 4; ++run) {
      int8x16_t x[kPairs];
      PENLIGHT_UNROLL for (int p = 0; p < kPairs; ++p) {
        const int second = 2 * p + 1 < kHeight ? 2 * p + 1 : 2 * p;  // A lone row pairs with itself.
        x[p] = vcombine_s8(vld1_s8(&blocks[2 * p]->codes[run * kStep]), vld1_s8(&blocks[second]->codes[run * kStep]));
      }
      PENLIGHT_UNROLL for (int c = 0; c < 4; ++c) {
        const int8x16_t w = load_weights<kBits>(weights, run / 2, run % 2 * 4 + c);
        PENLIGHT_UNROLL for (int p = 0; p < kPairs; ++p) squares[p][c] = vmmlaq_s32(squares[p][c], x[p], w);
      }
    }
    PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) {
      PENLIGHT_UNROLL for (int64_t v = 0; v < 2; ++v) {
        const int64x2_t left = vreinterpretq_s64_s32(squares[r / 2][2 * v]);
        const int64x2_t right = vreinterpretq_s64_s32(squares[r / 2][2 * v + 1]);
        dots[r][v] += vreinterpretq_s32_s64(r % 2 == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right));
      }
    }
  }
};

#include "backends/cpu/simd/block_tiles-inl.h"

}  // namespace

const BlockKernel* i8mm_blocks() { return &kBlockKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::BlockKernel* penlight::impl::cpu::i8mm_blocks() { return nullptr; }

#endif
