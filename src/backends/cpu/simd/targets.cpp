// Compiles the kernels for each SIMD target, by including itself once for each, and lists those that the CPU has.

// 32-bit NEON is not the baseline's, and lacks float64. It has a file of its own.
#ifdef __arm__
#define HWY_COMPILE_ONLY_SCALAR
#endif

#include <vector>

#include "backends/cpu/simd/highway.h"
#include "backends/cpu/simd/neon32.h"
#include "core/platform/cpu_features.h"
#include "core/platform/process.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/targets.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/kernels-inl.h"

#if HWY_ONCE

namespace penlight::impl::cpu {
namespace {

[[maybe_unused]] constexpr bool kHasBytes = is_selected("bytes");

std::vector<Simd> list_supported() {
  [[maybe_unused]] const CpuFeatures has = detect_cpu_features();
  std::vector<Simd> list;
  const auto add = [&](std::string_view name, const Simd* kernels, const NarrowKernel* int8 = nullptr,
                       BlockInstructions blocks = BlockInstructions::Portable) {
    if (kernels == nullptr) return;
    Simd& simd = list.emplace_back(*kernels);
    simd.name = name;
    simd.doubles = HWY_NAMESPACE::kKernels<HWY_NAMESPACE::hn::CappedTag<double, 1>>;
    if (const FloatKernels<double>& own = kernels->doubles; own.gemm != nullptr) {
      simd.doubles.lanes = own.lanes;
      simd.doubles.panel_columns = own.panel_columns;
      simd.doubles.tile_rows = own.tile_rows;
      simd.doubles.gemm = own.gemm;
    }
    simd.int8 = int8;
    simd.blocks = blocks;
  };
  const Simd* const baseline = &HWY_NAMESPACE::kSimd;
#if HWY_ARCH_X86
  static_assert((HWY_TARGETS & ~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_SCALAR)) == 0, "a target is compiled in vain");
  if (has.vnni && sizeof(void*) == 8)
    add("AVX3+VNNI", HWY_CHOOSE_AVX3(kSimd), kHasBytes ? vnni_int8() : nullptr, BlockInstructions::Vnni);
  if (has.avx512 || HWY_STATIC_TARGET == HWY_AVX3)
    add("AVX3", HWY_CHOOSE_AVX3(kSimd), nullptr, BlockInstructions::Avx2);
  if (has.avx2 || HWY_STATIC_TARGET == HWY_AVX2)
    add("AVX2", HWY_CHOOSE_AVX2(kSimd), kHasBytes ? avx2_int8() : nullptr, BlockInstructions::Avx2);
  if (has.sse4 || HWY_STATIC_TARGET == HWY_SSE4) add("SSE4", HWY_CHOOSE_SSE4(kSimd));
  if (HWY_STATIC_TARGET == HWY_SCALAR) add("SCALAR", baseline);
#elif HWY_ARCH_ARM_A64
  // Highway's name for the baseline depends on its release and on the compiler's flags.
  static_assert(HWY_NAMESPACE::kSimd.floats.lanes == 4, "the baseline of 64-bit Arm is NEON");
  if constexpr (kHasBytes || is_selected("decoders")) {
    if (has.i8mm && has.dot_product && i8mm_int8() != nullptr)
      add("NEON+I8MM", baseline, i8mm_int8(), BlockInstructions::I8mm);
    if (has.dot_product && dot_product_int8() != nullptr)
      add("NEON+DOT", baseline, dot_product_int8(), BlockInstructions::DotProduct);
  }
  add("NEON", baseline);
#elif HWY_TARGET == HWY_WASM
  add("WASM", baseline, kHasBytes ? wasm_int8() : nullptr, BlockInstructions::Wasm);
#else
  if (has.neon_with_fma) add("NEON", neon32_kernels());
  add(hwy::TargetName(HWY_STATIC_TARGET), baseline);
#endif
  if constexpr (is_selected("halves")) {
    if (has.bfloat16 || has.float16) list.front().halves = has.bfloat16 ? avx512_bfloat16() : neon_float16();
  }
  return list;
}

}  // namespace

std::span<const Simd> supported_simd() {
  static const auto* const supported = new std::vector(list_supported());  // Never destroyed: a call may outlive main.
  return *supported;
}

const Simd& best_simd() {
  const std::string_view most = environment_variable("PENLIGHT_MAX_SIMD");
  for (const Simd& simd : supported_simd()) {
    if (simd.name == most) return simd;
  }
  return supported_simd().front();
}

}  // namespace penlight::impl::cpu

#endif
