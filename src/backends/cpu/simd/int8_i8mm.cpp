// Arm's smmla multiplies two rows of eight signed bytes by two columns, into a square of sums.

#include "backends/cpu/simd/narrow.h"
#include "backends/cpu/simd/narrowing_neon.h"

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

struct Tiles {
  static constexpr int64_t kGroup = 8;
  static constexpr int64_t kStep = kGroup;
  static constexpr int64_t kLanes = 4;
  static constexpr int kMostRows = 6;
  static constexpr int kMostVectors = 4;

  template <int kRows, int kVectors>
  PENLIGHT_TARGET static void run(const NarrowPanel& panel, int64_t first) {
    constexpr int kPairs = (kRows + 1) / 2;
    int32x4_t squares[kPairs][2 * kVectors];
    PENLIGHT_UNROLL for (int v = 0; v < 2 * kVectors; ++v) {
      const int32x2_t start = vld1_s32(panel.start + 2 * v);
      PENLIGHT_UNROLL for (int p = 0; p < kPairs; ++p) squares[p][v] = vcombine_s32(start, start);
    }
    const int8_t* rows[kRows];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = reinterpret_cast<const int8_t*>(panel.rows[first + r]);
    const int8_t* weights = panel.weights;
    for (const int64_t tap : panel.taps) {
      for (int64_t at = tap, end = tap + panel.run; at < end; at += kGroup) {
        int8x16_t x[kPairs];
        PENLIGHT_UNROLL for (int p = 0; p < kPairs; ++p) {
          const int second = 2 * p + 1 < kRows ? 2 * p + 1 : 2 * p;  // An odd row out pairs with itself.
          x[p] = vcombine_s8(vld1_s8(rows[2 * p] + at), vld1_s8(rows[second] + at));
        }
        PENLIGHT_UNROLL for (int v = 0; v < 2 * kVectors; ++v, weights += 2 * kGroup) {
          const int8x16_t w = vld1q_s8(weights);
          PENLIGHT_UNROLL for (int p = 0; p < kPairs; ++p) squares[p][v] = vmmlaq_s32(squares[p][v], x[p], w);
        }
      }
    }
    store_neon_tile<kRows, kVectors>(
        panel, first, [&](int r, int32x4_t* row) __attribute__((always_inline)) {
          PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
            const int64x2_t left = vreinterpretq_s64_s32(squares[r / 2][2 * v]);
            const int64x2_t right = vreinterpretq_s64_s32(squares[r / 2][2 * v + 1]);
            row[v] = vreinterpretq_s32_s64(r % 2 == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right));
          }
        });
  }
};

constexpr NarrowKernel kKernel = narrow_kernel<Tiles>(DType::Int8, Tiles::kLanes, dot_product_depthwise);

}  // namespace

const NarrowKernel* i8mm_int8() { return &kKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::NarrowKernel* penlight::impl::cpu::i8mm_int8() { return nullptr; }

#endif
