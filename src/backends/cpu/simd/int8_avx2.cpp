// AVX2's own product of bytes saturates at 16 bits, so this widens them, and adds two products to each lane.

#include "backends/cpu/simd/narrow.h"

#ifdef __x86_64__

#include <immintrin.h>

#include <cstddef>
#include <cstring>

namespace penlight::impl::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
#define PENLIGHT_TARGET __attribute__((target("avx2,fma")))
#define PENLIGHT_INLINE PENLIGHT_TARGET __attribute__((always_inline)) inline

struct Tiles {
  static constexpr int64_t kGroup = 2;
  static constexpr int64_t kStep = kGroup;
  static constexpr int64_t kLanes = 8;
  static constexpr int kMostRows = 5;
  static constexpr int kMostVectors = 2;

  template <int kRows, int kVectors>
  PENLIGHT_TARGET static void run(const NarrowPanel& panel, int64_t first) {
    __m256i sums[kRows][kVectors];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] =
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(panel.start) + v);
    }
    const std::byte* rows[kRows];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = panel.rows[first + r];
    const int8_t* weights = panel.weights;
    for (const int64_t tap : panel.taps) {
      const int64_t end = tap + 2 * panel.run;
      int64_t at = tap;
      for (; at + 16 <= end; at += 16) {
        PENLIGHT_UNROLL for (int64_t i = 0; i < 16; i += 4) add_step(rows, at + i, weights, sums);
      }
      for (; at < end; at += 4) add_step(rows, at, weights, sums);
    }
    if (panel.out != nullptr) return narrow(sums, panel, first);
    int32_t* out = static_cast<int32_t*>(panel.sums) + first * kMostVectors * kLanes;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += kMostVectors * kLanes) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v)
          _mm256_storeu_si256(reinterpret_cast<__m256i*>(out) + v, sums[r][v]);
    }
  }

  template <int kRows, int kVectors>
  static PENLIGHT_INLINE void add_step(const std::byte* const (&rows)[kRows], int64_t at, const int8_t*& weights,
                                       __m256i (&sums)[kRows][kVectors]) {
    __m256i w[kVectors];
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v, weights += kGroup * kLanes) w[v] =
        _mm256_cvtepi8_epi16(_mm_loadu_si128(reinterpret_cast<const __m128i*>(weights)));
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      int32_t group = 0;
      std::memcpy(&group, rows[r] + at, sizeof(group));
      const __m256i x = _mm256_set1_epi32(group);
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
        // GCC would copy the sums from register to register around the intrinsic.
        asm("vpaddd %1, %0, %0" : "+x"(sums[r][v]) : "x"(_mm256_madd_epi16(x, w[v])));
      }
    }
  }

  template <int kRows, int kVectors>
  static PENLIGHT_INLINE void narrow(__m256i (&sums)[kRows][kVectors], const NarrowPanel& panel, int64_t first) {
    const Narrowing& how = panel.narrowing;
    const __m256 upper = _mm256_set1_ps(how.upper);
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const __m256 scale = how.scale != nullptr ? _mm256_loadu_ps(how.scale + v * kLanes) : _mm256_set1_ps(1);
      const __m256 bias = how.bias != nullptr ? _mm256_loadu_ps(how.bias + v * kLanes) : _mm256_setzero_ps();
      PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] =
          _mm256_cvtps_epi32(_mm256_min_ps(upper, _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums[r][v]), scale, bias)));
    }
    // What is too low saturates on the way to 16 bits.
    const __m256i lower = _mm256_set1_epi16(static_cast<int16_t>(_mm_cvtss_si32(_mm_set_ss(how.lower))));
    const __m256i low_bytes = _mm256_set1_epi64x(0x0e0c0a0806040200);
    const __m128i shift = _mm_set1_epi8(static_cast<char>(how.shift));
    const int64_t stride = panel.out_stride;
    uint8_t* out = panel.out + first * stride;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += stride) {
      const __m256i levels = _mm256_max_epi16(_mm256_packs_epi32(sums[r][0], sums[r][kVectors - 1]), lower);
      const __m256i halves = _mm256_shuffle_epi8(levels, low_bytes);
      const __m128i bytes =
          _mm_add_epi8(_mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)), shift);
      std::memcpy(out, &bytes, kVectors * kLanes);
    }
  }
};
// NOLINTEND(portability-simd-intrinsics)

constexpr NarrowKernel kKernel = narrow_kernel<Tiles>(DType::Int16, Tiles::kLanes);

}  // namespace

const NarrowKernel* avx2_int8() { return &kKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::NarrowKernel* penlight::impl::cpu::avx2_int8() { return nullptr; }

#endif
