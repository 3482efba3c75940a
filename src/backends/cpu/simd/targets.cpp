// Compiles the kernels for each SIMD target, by including itself once for each, and lists those that the CPU has.

#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "backends/cpu/simd/cpu_features.h"
#include "backends/cpu/simd/simd.h"

// Each target costs size. The kernels also keep arrays of vectors, which the scalable targets don't allow.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_AVX3_DL | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
// The last resort is plain scalars with every compiler. Emulated vectors take minutes to compile with sanitizers.
#define HWY_BROKEN_EMU128 1
// Highway's assertions call into its library, which Penlight does not link.
#define HWY_IS_DEBUG_BUILD 0

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/targets.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/simd/vectors-inl.h"
#include "backends/cpu/simd/depthwise-inl.h"
#include "backends/cpu/simd/elements-inl.h"
#include "backends/cpu/simd/fft-inl.h"
#include "backends/cpu/simd/gemm-inl.h"
#include "backends/cpu/simd/rescale-inl.h"
#include "backends/cpu/simd/rows-inl.h"
#include "backends/cpu/simd/winograd-inl.h"
// clang-format on

namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

template <class D>
constexpr FloatKernels<Lane<D>> kKernels = {kLanes<D>,    kPanelColumns<D>, kTileRows<D>,  gemm<D>,
                                            depthwise<D>, add_products<D>,  reduce_row<D>, reduce_rows<D>,
                                            softmax<D>,   normalize<D>,     lstm_cell<D>,  fft_pass<D>};

[[maybe_unused]] constexpr Simd kSimd = {{},
                                         kKernels<Floats>,
                                         {},
                                         float_loop,
                                         cast_loop,
                                         winograd_input,
                                         winograd_output,
                                         convolve_spectra,
                                         center,
                                         rescale<int32_t>,
                                         rescale<float>};

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE

#if HWY_ONCE

namespace penlight::impl::cpu {

std::span<const Simd> supported_simd() {
  static const auto* const supported = [] {
    auto* list = new std::vector<Simd>;  // Never destroyed, as a call may outlive main.
    const CpuFeatures has = detect_cpu_features();
    const auto add = [&](int64_t target, const Simd* kernels) {
      Simd simd = *kernels;
      simd.doubles = HWY_NAMESPACE::kKernels<HWY_NAMESPACE::hn::CappedTag<double, 1>>;
      const auto add_with = [&](bool is_present, const ByteKernel* bytes, std::string_view name) {
        simd.name = name;
        simd.bytes = bytes;
        if (is_present && bytes != nullptr) list->push_back(simd);
      };
      add_with(target == HWY_AVX3 && has.vnni, vnni_bytes(), "AVX3+VNNI");
      add_with(target == HWY_NEON && has.i8mm, matrix_bytes(), "NEON+I8MM");
      add_with(target == HWY_NEON && has.dot_product, dot_product_bytes(), "NEON+DOT");
      simd.name = hwy::TargetName(target);
      simd.bytes = target == HWY_AVX2 ? avx2_bytes() : nullptr;
      list->push_back(simd);
    };
    const std::array<std::pair<int64_t, const Simd*>, 4> optional = {{{HWY_AVX3, HWY_CHOOSE_AVX3(kSimd)},
                                                                      {HWY_AVX2, HWY_CHOOSE_AVX2(kSimd)},
                                                                      {HWY_SSE4, HWY_CHOOSE_SSE4(kSimd)},
                                                                      {HWY_NEON, HWY_CHOOSE_NEON(kSimd)}}};
    const int64_t available =
        (has.avx512 ? HWY_AVX3 : 0) | (has.avx2 ? HWY_AVX2 : 0) | (has.sse4 ? HWY_SSE4 : 0) | (has.neon ? HWY_NEON : 0);
    for (const auto& [target, kernels] : optional) {
      if (kernels != nullptr && (available & target) != 0 && target != HWY_STATIC_TARGET) add(target, kernels);
    }
    add(HWY_STATIC_TARGET, &HWY_NAMESPACE::kSimd);
    return list;
  }();
  return *supported;
}

const Simd& best_simd() {
  const char* most = std::getenv("PENLIGHT_MAX_SIMD");  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  for (const Simd& simd : supported_simd()) {
    if (most != nullptr && simd.name == most) return simd;
  }
  return supported_simd().front();
}

}  // namespace penlight::impl::cpu

#endif
