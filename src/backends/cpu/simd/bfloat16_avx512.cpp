// AVX-512 BF16 adds two products of bfloat16 to each lane of float32.

#include "backends/cpu/simd/narrow.h"

#ifdef __x86_64__

#include <immintrin.h>

#include <cstring>

namespace penlight::impl::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
#define PENLIGHT_TARGET __attribute__((target("avx512f,avx512bw,avx512bf16")))

struct Tiles {
  static constexpr int64_t kGroup = 2;
  static constexpr int64_t kStep = kGroup;
  static constexpr int64_t kLanes = 16;
  static constexpr int kMostRows = 6;
  static constexpr int kMostVectors = 4;

  // `Group` holds two elements of a row, or the odd one at its end.
  template <class Group, int kRows, int kVectors>
  PENLIGHT_TARGET __attribute__((always_inline)) static void step(const std::byte* const (&rows)[kRows], int64_t at,
                                                                  const int8_t*& weights,
                                                                  __m512 (&sums)[kRows][kVectors]) {
    __m512i w[kVectors];
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v, weights += sizeof(__m512i)) w[v] = _mm512_loadu_si512(weights);
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      Group group = 0;
      std::memcpy(&group, rows[r] + at, sizeof(group));
      const __m512i x = _mm512_set1_epi32(group);
      // Compilers disagree about the types that the intrinsic takes.
      PENLIGHT_UNROLL for (int v = 0; v < kVectors;
                           ++v) asm("vdpbf16ps %2, %1, %0" : "+v"(sums[r][v]) : "v"(x), "v"(w[v]));
    }
  }

  template <int kRows, int kVectors>
  PENLIGHT_TARGET static void run(const NarrowPanel& panel, int64_t first) {
    __m512 sums[kRows][kVectors];
    const std::byte* rows[kRows];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      rows[r] = panel.rows[first + r];
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = _mm512_setzero_ps();
    }
    const int8_t* weights = panel.weights;
    const uintptr_t ahead = share_of_next_panel(panel, 2 * kVectors * kLanes, first / kMostRows);
    for (const int64_t tap : panel.taps) {
      int64_t at = tap;
      for (const int64_t end = tap + panel.run / 2 * 4; at < end; at += 4) {
        fetch_early(weights, ahead);
        step<int32_t>(rows, at, weights, sums);
      }
      if (panel.run % 2 != 0) step<uint16_t>(rows, at, weights, sums);
    }
    float* out = static_cast<float*>(panel.sums) + first * kMostVectors * kLanes;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += kMostVectors * kLanes) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) _mm512_storeu_ps(out + v * kLanes, sums[r][v]);
    }
  }
};
// NOLINTEND(portability-simd-intrinsics)

constexpr NarrowKernel kKernel = narrow_kernel<Tiles>(DType::BFloat16);

}  // namespace

const NarrowKernel* avx512_bfloat16() { return &kKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::NarrowKernel* penlight::impl::cpu::avx512_bfloat16() { return nullptr; }

#endif
