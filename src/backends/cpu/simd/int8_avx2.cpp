// AVX2's own product of bytes saturates at 16 bits, so this widens them, and adds two products to each lane.

#include "backends/cpu/simd/narrow.h"

#ifdef __x86_64__

#include <immintrin.h>

#include <cstddef>
#include <cstring>

namespace penlight::impl::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
struct Tiles {
  static constexpr int64_t kGroup = 2;
  static constexpr int64_t kStep = kGroup;
  static constexpr int64_t kLanes = 8;
  static constexpr int kMostRows = 5;
  static constexpr int kMostVectors = 2;

  template <int kRows, int kVectors>
  __attribute__((target("avx2"))) static void run(const NarrowPanel& panel, int64_t first) {
    __m256i sums[kRows][kVectors];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(panel.start) + v);
    }
    const std::byte* rows[kRows];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = panel.rows[first + r];
    const int8_t* weights = panel.weights;
    for (const int64_t tap : panel.taps) {
      for (int64_t at = tap, end = tap + 2 * panel.run; at < end; at += 4) {
        __m256i w[kVectors];
        PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v, weights += kGroup * kLanes) w[v] =
            _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(weights)));
        PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
          int32_t group = 0;
          std::memcpy(&group, rows[r] + at, sizeof(group));
          const __m256i x = _mm256_set1_epi32(group);
          PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
              _mm256_add_epi32(sums[r][v], _mm256_madd_epi16(x, w[v]));
        }
      }
    }
    int32_t* out = static_cast<int32_t*>(panel.sums) + first * kMostVectors * kLanes;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += kMostVectors * kLanes) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v)
          _mm256_storeu_si256(reinterpret_cast<__m256i*>(out) + v, sums[r][v]);
    }
  }
};
// NOLINTEND(portability-simd-intrinsics)

constexpr NarrowKernel kKernel = narrow_kernel<Tiles>(DType::Int16);

}  // namespace

const NarrowKernel* avx2_int8() { return &kKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::NarrowKernel* penlight::impl::cpu::avx2_int8() { return nullptr; }

#endif
