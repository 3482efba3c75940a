// Blocks with Arm's sdot, which adds four products of signed bytes to each lane.

#include <cstring>

#include "backends/cpu/simd/blocks.h"
#include "backends/cpu/simd/blocks_neon.h"
#include "backends/cpu/simd/unroll.h"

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

struct Isa : NeonBlocks {
  static constexpr int64_t kStep = 4;

  template <int kHeight, int kBits>
  PENLIGHT_TARGET __attribute__((always_inline)) static void add_products(const std::byte* weights,
                                                                          const InputBlock* const* blocks,
                                                                          Ints (*dots)[2]) {
    PENLIGHT_UNROLL for (int64_t half = 0; half < 2; ++half) {
      int8x16_t x[kHeight];
      PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) x[r] = vld1q_s8(&blocks[r]->codes[16 * half]);
      PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) {
        int8x16_t w[4];
        PENLIGHT_UNROLL for (int run = 0; run < 4; ++run) w[run] = load_weights<kBits>(weights, half, 2 * run + v);
        PENLIGHT_UNROLL for (int r = 0; r < kHeight; ++r) {
          dots[r][v] = vdotq_laneq_s32(dots[r][v], w[0], x[r], 0);
          dots[r][v] = vdotq_laneq_s32(dots[r][v], w[1], x[r], 1);
          dots[r][v] = vdotq_laneq_s32(dots[r][v], w[2], x[r], 2);
          dots[r][v] = vdotq_laneq_s32(dots[r][v], w[3], x[r], 3);
        }
      }
    }
  }
};

#include "backends/cpu/simd/block_tiles-inl.h"

}  // namespace

const BlockKernel* dot_product_blocks() { return &kBlockKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::BlockKernel* penlight::impl::cpu::dot_product_blocks() { return nullptr; }

#endif
