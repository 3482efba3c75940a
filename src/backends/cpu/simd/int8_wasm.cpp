// WebAssembly's product of bytes takes only seven bits of one side, so this widens them, and adds two products to each
// lane.

#include "backends/cpu/simd/narrow.h"

#ifdef __wasm_simd128__

#include <wasm_simd128.h>

namespace penlight::impl::cpu {
namespace {

struct Tiles {
  static constexpr int64_t kGroup = 2;
  static constexpr int64_t kStep = kGroup;
  static constexpr int64_t kLanes = 4;
  static constexpr int kMostRows = 4;
  static constexpr int kMostVectors = 2;

  template <int kRows, int kVectors>
  static void run(const NarrowPanel& panel, int64_t first) {
    v128_t sums[kRows][kVectors];
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = wasm_v128_load(panel.start + v * kLanes);
    }
    const int8_t* weights = panel.weights;
    for (const int64_t tap : panel.taps) {
      const std::byte* rows[kRows];
      PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) rows[r] = panel.rows[first + r] + tap;
      for (size_t at = 0, end = 2 * panel.run; at < end; at += 4) {
        v128_t w[kVectors];
        PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v, weights += kGroup * kLanes) w[v] =
            wasm_i16x8_load8x8(weights);
        PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
          const v128_t x = wasm_v128_load32_splat(rows[r] + at);
          PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] += wasm_i32x4_dot_i16x8(x, w[v]);
        }
      }
    }
    int32_t* out = static_cast<int32_t*>(panel.sums) + first * kMostVectors * kLanes;
    PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r, out += kMostVectors * kLanes) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) wasm_v128_store(out + v * kLanes, sums[r][v]);
    }
  }
};

constexpr NarrowKernel kKernel = narrow_kernel<Tiles>(DType::Int16);

}  // namespace

const NarrowKernel* wasm_int8() { return &kKernel; }

}  // namespace penlight::impl::cpu

#else

const penlight::impl::cpu::NarrowKernel* penlight::impl::cpu::wasm_int8() { return nullptr; }

#endif
