// AVX-512 VNNI adds four products of unsigned and signed bytes to each lane.

#include "backends/cpu/simd/narrow.h"

#ifdef __x86_64__

#include <immintrin.h>

#include <cstddef>
#include <cstring>

namespace penlight::impl::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
#define PENLIGHT_TARGET __attribute__((target("avx512f,avx512bw,avx512vnni")))
#define PENLIGHT_INLINE PENLIGHT_TARGET __attribute__((always_inline)) inline

// The masked forms spare GCC 12 its warnings about the others' undefined vectors.
constexpr __mmask16 kAll = 0xffff;

__mmask64 first_lanes(int64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

// Of 64 columns.
class Narrower {
 public:
  PENLIGHT_INLINE explicit Narrower(const Narrowing& how)
      : lower_(_mm512_set1_epi8(static_cast<char>(unsigned_level(how, how.lower)))),
        upper_(_mm512_set1_ps(how.upper)),
        shift_(_mm512_set1_epi16(static_cast<int16_t>(unsigned_level(how, 0)))),
        flip_(_mm512_set1_epi8(static_cast<char>(how.is_signed ? 0x80 : 0))) {}

  static PENLIGHT_INLINE __m512 load(const float* values, int64_t first, __mmask64 used, float otherwise) {
    if (values == nullptr || used >> first == 0) return _mm512_set1_ps(otherwise);
    return _mm512_maskz_loadu_ps(static_cast<__mmask16>(used >> first), values + first);
  }

  PENLIGHT_INLINE __m512i round(__m512i sums, __m512 scale, __m512 bias) const {
    const __m512 levels = _mm512_fmadd_ps(_mm512_maskz_cvtepi32_ps(kAll, sums), scale, bias);
    return _mm512_maskz_cvtps_epi32(kAll, _mm512_maskz_min_ps(kAll, upper_, levels));
  }

  // Each quarter of the result has that quarter of all four. What is too low has saturated on the way.
  PENLIGHT_INLINE __m512i pack(const __m512i (&levels)[4]) const {
    const __m512i early = _mm512_adds_epi16(_mm512_packs_epi32(levels[0], levels[1]), shift_);
    const __m512i late = _mm512_adds_epi16(_mm512_packs_epi32(levels[2], levels[3]), shift_);
    return _mm512_xor_si512(_mm512_max_epu8(_mm512_packus_epi16(early, late), lower_), flip_);
  }

 private:
  static int32_t unsigned_level(const Narrowing& how, float level) {
    return _mm_cvtss_si32(_mm_set_ss(level)) + how.shift + (how.is_signed ? 0x80 : 0);
  }

  __m512i lower_;
  __m512 upper_;
  __m512i shift_;
  __m512i flip_;
};

struct Tiles {
  static constexpr int64_t kGroup = 4;
  static constexpr int64_t kStep = kGroup;
  static constexpr int64_t kLanes = 16;
  static constexpr int kMostRows = 6;
  static constexpr int kMostVectors = 4;

  template <int kRows, int kVectors>
  PENLIGHT_TARGET static void run(const NarrowPanel& panel, int64_t first) {
    __m512i sums[kRows][kVectors];
    const std::byte* rows[kRows];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      rows[r] = panel.rows[first + r];
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = _mm512_loadu_si512(panel.start + v * kLanes);
    }
    const int8_t* weights = panel.weights;
    const uintptr_t ahead = share_of_next_panel(panel, kVectors * kLanes, first / kMostRows);
    for (const int64_t tap : panel.taps) {
      for (int64_t at = tap, end = tap + panel.run; at < end; at += kGroup) {
        __m512i w[kVectors];
        fetch_early(weights, ahead);
        PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v, weights += kGroup * kLanes) w[v] =
            _mm512_loadu_si512(weights);
        PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
          int32_t group = 0;
          std::memcpy(&group, rows[r] + at, sizeof(group));
          const __m512i x = _mm512_set1_epi32(group);
          // GCC would copy the sums from register to register around the intrinsic.
          PENLIGHT_UNROLL for (int v = 0; v < kVectors;
                               ++v) asm("vpdpbusd %2, %1, %0" : "+v"(sums[r][v]) : "v"(x), "v"(w[v]));
        }
      }
    }
    if (panel.out != nullptr) return narrow(sums, panel, first);
    int32_t* out = static_cast<int32_t*>(panel.sums) + first * kMostVectors * kLanes;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += kMostVectors * kLanes) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) _mm512_storeu_si512(out + v * kLanes, sums[r][v]);
    }
  }

  template <int kRows, int kVectors>
  static PENLIGHT_INLINE void narrow(__m512i (&sums)[kRows][kVectors], const NarrowPanel& panel, int64_t first) {
    const Narrower narrower(panel.narrowing);
    const __mmask64 used = first_lanes(panel.width);
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const __m512 scale = Narrower::load(panel.narrowing.scale, v * kLanes, used, 1);
      const __m512 bias = Narrower::load(panel.narrowing.bias, v * kLanes, used, 0);
      PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = narrower.round(sums[r][v], scale, bias);
    }
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const int64_t stride = panel.out_stride;
    uint8_t* out = panel.out + first * stride;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      const __m512i bytes =
          narrower.pack({sums[r][0], sums[r][1 % kVectors], sums[r][2 % kVectors], sums[r][3 % kVectors]});
      _mm512_mask_storeu_epi8(out + r * stride, used, _mm512_maskz_permutexvar_epi32(kAll, order, bytes));
    }
  }
};

// 64 channels of three rows, as the four bytes that one lane multiplies, in the order that `Narrower::pack` undoes.
PENLIGHT_INLINE void stack_rows(__m512i top, __m512i middle, __m512i bottom, __m512i (&stacked)[4]) {
  const __m512i early[2] = {_mm512_unpacklo_epi8(top, middle), _mm512_unpacklo_epi8(bottom, _mm512_setzero_si512())};
  const __m512i late[2] = {_mm512_unpackhi_epi8(top, middle), _mm512_unpackhi_epi8(bottom, _mm512_setzero_si512())};
  stacked[0] = _mm512_unpacklo_epi16(early[0], early[1]);
  stacked[1] = _mm512_unpackhi_epi16(early[0], early[1]);
  stacked[2] = _mm512_unpacklo_epi16(late[0], late[1]);
  stacked[3] = _mm512_unpackhi_epi16(late[0], late[1]);
}

// In the same order.
PENLIGHT_INLINE void load_stacked(const float* values, int64_t c, __mmask64 used, float otherwise,
                                  __m512 (&stacked)[4]) {
  __m512 x[4];
  PENLIGHT_UNROLL for (int64_t v = 0; v < 4; ++v) x[v] =
      Narrower::load(values != nullptr ? values + c : nullptr, 16 * v, used, otherwise);
  const __m512 early[2] = {_mm512_maskz_shuffle_f32x4(kAll, x[0], x[1], 0x44),
                           _mm512_maskz_shuffle_f32x4(kAll, x[2], x[3], 0x44)};
  const __m512 late[2] = {_mm512_maskz_shuffle_f32x4(kAll, x[0], x[1], 0xee),
                          _mm512_maskz_shuffle_f32x4(kAll, x[2], x[3], 0xee)};
  stacked[0] = _mm512_maskz_shuffle_f32x4(kAll, early[0], early[1], 0x88);
  stacked[1] = _mm512_maskz_shuffle_f32x4(kAll, early[0], early[1], 0xdd);
  stacked[2] = _mm512_maskz_shuffle_f32x4(kAll, late[0], late[1], 0x88);
  stacked[3] = _mm512_maskz_shuffle_f32x4(kAll, late[0], late[1], 0xdd);
}

PENLIGHT_INLINE void load_pixel(const NarrowDepthwiseRow& row, int64_t x, int64_t c, __mmask64 used,
                                __m512i (&stacked)[4]) {
  __m512i rows[3];
  PENLIGHT_UNROLL for (int ky = 0; ky < 3; ++ky) {
    const bool is_inside = static_cast<uint64_t>(x) < static_cast<uint64_t>(row.input_width);
    rows[ky] = is_inside ? _mm512_maskz_loadu_epi8(used, row.input[ky] + x * row.channels + c)
                         : _mm512_set1_epi8(static_cast<char>(row.zero_point));
    if (row.is_signed) rows[ky] = _mm512_xor_si512(rows[ky], _mm512_set1_epi8(static_cast<char>(0x80)));
  }
  stack_rows(rows[0], rows[1], rows[2], stacked);
}

template <int kStride>
PENLIGHT_TARGET void slide_bytes(const NarrowDepthwiseRow& shared, int64_t c) {
  const NarrowDepthwiseRow row = shared;  // A copy, which the stores can't change.
  const __mmask64 used = first_lanes(row.channels - c);
  const Narrower narrower(row.narrowing);
  __m512 scales[4];
  __m512 biases[4];
  load_stacked(row.narrowing.scale, c, used, 1, scales);
  load_stacked(row.narrowing.bias, c, used, 0, biases);
  __m512i w[3][4];
  PENLIGHT_UNROLL for (int kx = 0; kx < 3; ++kx) {
    const int8_t* top = row.weights + kx * row.channels + c;
    stack_rows(_mm512_maskz_loadu_epi8(used, top), _mm512_maskz_loadu_epi8(used, top + 3 * row.channels),
               _mm512_maskz_loadu_epi8(used, top + 6 * row.channels), w[kx]);
  }
  const __m512i zero_point = _mm512_set1_epi8(static_cast<char>(row.zero_point ^ (row.is_signed ? 0x80 : 0)));
  __m512i starts[4];
  PENLIGHT_UNROLL for (int v = 0; v < 4; ++v) {
    __m512i total = _mm512_setzero_si512();
    PENLIGHT_UNROLL for (const auto& column : w) total = _mm512_dpbusd_epi32(total, zero_point, column[v]);
    starts[v] = _mm512_sub_epi32(_mm512_setzero_si512(), total);
  }
  __m512i left[4];
  __m512i middle[4];
  load_pixel(row, -row.pad_before, c, used, left);
  load_pixel(row, 1 - row.pad_before, c, used, middle);
  for (int64_t x = 0; x < row.out_width; ++x) {
    if constexpr (kStride == 2) load_pixel(row, 2 * x + 1 - row.pad_before, c, used, middle);
    __m512i right[4];
    load_pixel(row, kStride * x + 2 - row.pad_before, c, used, right);
    __m512i levels[4];
    PENLIGHT_UNROLL for (int v = 0; v < 4; ++v) {
      const __m512i sums = _mm512_dpbusd_epi32(_mm512_dpbusd_epi32(starts[v], left[v], w[0][v]), middle[v], w[1][v]);
      levels[v] = narrower.round(_mm512_dpbusd_epi32(sums, right[v], w[2][v]), scales[v], biases[v]);
      left[v] = kStride == 2 ? right[v] : middle[v];
      middle[v] = right[v];
    }
    _mm512_mask_storeu_epi8(row.out + x * row.channels + c, used, narrower.pack(levels));
  }
}
// NOLINTEND(portability-simd-intrinsics)

void depthwise(const NarrowDepthwiseRow& row) {
  for (int64_t c = 0; c < row.channels; c += 64) (row.stride == 1 ? slide_bytes<1> : slide_bytes<2>)(row, c);
}

constexpr NarrowKernel kKernel = narrow_kernel<Tiles>(DType::UInt8, 1, depthwise);

}  // namespace

const NarrowKernel* vnni_int8() { return &kKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::NarrowKernel* penlight::impl::cpu::vnni_int8() { return nullptr; }

#endif
