// Armv8.2 multiplies eight float16 at once. A sum of those soon loses digits, so short ones are added up in float32.

#include "backends/cpu/simd/narrow.h"

// Before release 16, clang declares the intrinsics only if the whole build may use them.
#if defined(__aarch64__) && (!defined(__clang__) || __clang_major__ >= 16)

#include <arm_neon.h>

#include <algorithm>

#ifdef __clang__
#define PENLIGHT_TARGET __attribute__((target("fullfp16")))
#else
#define PENLIGHT_TARGET __attribute__((target("arch=armv8.2-a+fp16")))
#endif
#define PENLIGHT_INLINE PENLIGHT_TARGET __attribute__((always_inline)) inline

namespace penlight::impl::cpu {
namespace {

PENLIGHT_INLINE float16x8_t load(const void* from) {
  return vreinterpretq_f16_u16(vld1q_u16(static_cast<const uint16_t*>(from)));
}

PENLIGHT_INLINE float16x8_t narrowed(float32x4_t low, float32x4_t high) {
  return vcvt_high_f16_f32(vcvt_f16_f32(low), high);
}

struct Tiles {
  static constexpr int64_t kGroup = 1;
  static constexpr int64_t kStep = 1;
  static constexpr int64_t kLanes = 8;
  static constexpr int kMostRows = 5;
  static constexpr int kMostVectors = 4;
  static constexpr int64_t kShortSum = 128;

  // Takes `w`, which is vector kIndex of those for eight lanes, and all after it. Each is loaded a step before its use.
  template <int kIndex, int kRows, int kVectors>
  static PENLIGHT_INLINE void add_lanes(const float16x8_t (&x)[kRows], float16x8_t w, const int8_t*& weights,
                                        float16x8_t (&sums)[kRows][kVectors]) {
    constexpr bool kIsLast = kIndex + 1 == kLanes * kVectors;
    weights += sizeof(w);
    const float16x8_t next = kIsLast ? w : load(weights);
    keep_order();
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      float16x8_t& sum = sums[r][kIndex % kVectors];
      sum = vfmaq_laneq_f16(sum, w, x[r], (kIndex / kVectors));
    }
    if constexpr (!kIsLast) add_lanes<kIndex + 1>(x, next, weights, sums);
  }

  // How far a tile has come.
  struct Place {
    const int64_t* tap;
    int64_t done;
    const int8_t* weights;
  };

  template <int kRows, int kVectors>
  PENLIGHT_TARGET __attribute__((noinline)) static void add_short_sum(const NarrowPanel& panel, int64_t first,
                                                                      Place& place, bool is_first) {
    float16x8_t sums[kRows][kVectors];
    const std::byte* rows[kRows];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      rows[r] = panel.rows[first + r];
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = vreinterpretq_f16_u16(vdupq_n_u16(0));
    }
    const int8_t* weights = place.weights;
    for (int64_t left = kShortSum; left > 0 && place.tap != panel.taps.data() + panel.taps.size();) {
      const int64_t count = std::min(left, panel.run - place.done);
      int64_t at = *place.tap + 2 * place.done;
      const int64_t end = at + 2 * count;
      for (; at + 2 * kLanes <= end; at += 2 * kLanes) {
        float16x8_t x[kRows];
        PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) x[r] = load(rows[r] + at);
        add_lanes<0>(x, load(weights), weights, sums);
      }
      for (; at < end; at += 2) {
        float16x8_t x[kRows];
        PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) x[r] =
            vreinterpretq_f16_u16(vld1q_dup_u16(reinterpret_cast<const uint16_t*>(rows[r] + at)));
        add_lanes<(kLanes - 1) * kVectors>(x, load(weights), weights, sums);
      }
      left -= count;
      place.done += count;
      if (place.done == panel.run) place = {place.tap + 1, 0, nullptr};
    }
    place.weights = weights;
    float* out = static_cast<float*>(panel.sums) + first * kMostVectors * kLanes;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += kMostVectors * kLanes) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
        const float32x4_t low = vcvt_f32_f16(vget_low_f16(sums[r][v]));
        const float32x4_t high = vcvt_high_f32_f16(sums[r][v]);
        float* to = out + v * kLanes;
        vst1q_f32(to, is_first ? low : vaddq_f32(vld1q_f32(to), low));
        vst1q_f32(to + 4, is_first ? high : vaddq_f32(vld1q_f32(to + 4), high));
      }
    }
  }

  template <int kRows, int kVectors>
  static void run(const NarrowPanel& panel, int64_t first) {
    Place place{panel.taps.data(), 0, panel.weights};
    for (bool is_first = true; place.tap != panel.taps.data() + panel.taps.size(); is_first = false)
      add_short_sum<kRows, kVectors>(panel, first, place, is_first);
  }
};

// The three rows of one column of eight channels.
struct Column {
  float16x8_t rows[3];
};

template <bool kIsInside>
PENLIGHT_INLINE Column column_at(const NarrowDepthwiseRow& row, int64_t x, int64_t c) {
  const bool is_inside = kIsInside || static_cast<uint64_t>(x) < static_cast<uint64_t>(row.input_width);
  Column column;
  PENLIGHT_UNROLL for (int ky = 0; ky < 3; ++ky) column.rows[ky] =
      is_inside ? load(row.input[ky] + 2 * (x * row.channels + c)) : vreinterpretq_f16_u16(vdupq_n_u16(0));
  return column;
}

struct Filter {
  Column columns[3];
  float16x8_t bias;
  float16x8_t lower;
  float16x8_t upper;
};

// `kPixels` results from `x` on, which share their loads.
template <int kStride, int kPixels, bool kIsInside>
PENLIGHT_INLINE void filter_pixels(const NarrowDepthwiseRow& row, const Filter& filter, int64_t x, int64_t c) {
  float16x8_t sums[kPixels];
  PENLIGHT_UNROLL for (auto& sum : sums) sum = filter.bias;
  PENLIGHT_UNROLL for (int i = 0; i < (kPixels - 1) * kStride + 3; ++i) {
    const Column column = column_at<kIsInside>(row, x * kStride - row.pad_before + i, c);
    PENLIGHT_UNROLL for (int ky = 0; ky < 3; ++ky) {
      PENLIGHT_UNROLL for (int p = 0; p < kPixels; ++p) {
        const int kx = i - p * kStride;
        if (kx >= 0 && kx < 3) sums[p] = vfmaq_f16(sums[p], column.rows[ky], filter.columns[kx].rows[ky]);
      }
    }
  }
  PENLIGHT_UNROLL for (int p = 0; p < kPixels; ++p) {
    const float16x8_t held = vminq_f16(vmaxq_f16(sums[p], filter.lower), filter.upper);
    vst1q_u16(reinterpret_cast<uint16_t*>(row.out) + (x + p) * row.channels + c, vreinterpretq_u16_f16(held));
  }
}

template <int kStride>
PENLIGHT_TARGET __attribute__((noinline)) void filter_row(const NarrowDepthwiseRow& shared, int64_t c) {
  constexpr int kPixels = 5;
  const NarrowDepthwiseRow row = shared;  // A copy, which the stores can't change.
  const Narrowing& how = row.narrowing;
  Filter filter;
  PENLIGHT_UNROLL for (int tap = 0; tap < 9; ++tap) filter.columns[tap % 3].rows[tap / 3] =
      load(row.weights + 2 * (tap * row.channels + c));
  filter.bias = how.bias != nullptr ? narrowed(vld1q_f32(how.bias + c), vld1q_f32(how.bias + c + 4))
                                    : vreinterpretq_f16_u16(vdupq_n_u16(0));
  filter.lower = narrowed(vdupq_n_f32(how.lower), vdupq_n_f32(how.lower));
  filter.upper = narrowed(vdupq_n_f32(how.upper), vdupq_n_f32(how.upper));
  const int64_t inner_end = row.inner_end(kStride);
  int64_t x = 0;
  for (; x < row.out_width && x * kStride < row.pad_before; ++x) filter_pixels<kStride, 1, false>(row, filter, x, c);
  for (; x + kPixels <= inner_end; x += kPixels) filter_pixels<kStride, kPixels, true>(row, filter, x, c);
  for (; x < row.out_width; ++x) filter_pixels<kStride, 1, false>(row, filter, x, c);
}

void depthwise(const NarrowDepthwiseRow& row) {
  for (int64_t c = 0; c < row.channels; c += 8)
    (row.stride == 1 ? filter_row<1> : filter_row<2>)(row, std::min(c, row.channels - 8));
}

constexpr NarrowKernel kKernel = narrow_kernel<Tiles>(DType::Float16, 0, depthwise);

}  // namespace

const NarrowKernel* neon_float16() { return &kKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::NarrowKernel* penlight::impl::cpu::neon_float16() { return nullptr; }

#endif
