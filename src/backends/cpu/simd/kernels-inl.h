// All the kernels of the current target, as `kSimd`.

// clang-format off
#include <hwy/highway.h>
#include "backends/cpu/simd/wasm-inl.h"
#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/simd/vectors-inl.h"
#include "backends/cpu/simd/halves-inl.h"
#include "backends/cpu/simd/few_channels-inl.h"
#include "backends/cpu/simd/depthwise-inl.h"
#include "backends/cpu/simd/elements-inl.h"
#include "backends/cpu/simd/functions-inl.h"
#include "backends/cpu/simd/integers-inl.h"
#include "backends/cpu/simd/fft-inl.h"
#include "backends/cpu/simd/stored-inl.h"
#include "backends/cpu/simd/dots-inl.h"
#include "backends/cpu/simd/gemm-inl.h"
#include "backends/cpu/simd/rescale-inl.h"
#include "backends/cpu/simd/rows-inl.h"
#include "backends/cpu/simd/columns-inl.h"
#include "backends/cpu/simd/attention-inl.h"
#include "backends/cpu/simd/decoder-inl.h"
#include "backends/cpu/simd/rounding-inl.h"
#include "backends/cpu/simd/winograd-inl.h"
// clang-format on

namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

template <class D>
constexpr FloatKernels<Lane<D>> kKernels = {kLanes<D>,    kPanelColumns<D>, kTileRows<D>,  gemm<D>,
                                            depthwise<D>, add_products<D>,  reduce_row<D>, reduce_rows<D>,
                                            softmax<D>,   normalize<D>,     lstm_cell<D>,  fft_pass<D>};

template <class Function>
constexpr Function* if_bytes(Function* function) {
  return is_selected("bytes") ? function : nullptr;
}

// The rest comes from the baseline.
constexpr FloatKernels<double> double_product() {
  FloatKernels<double> kernels{};
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64
  if constexpr (!kIsSelectiveBuild) {
    kernels.lanes = kLanes<Doubles>;
    kernels.panel_columns = kPanelColumns<Doubles>;
    kernels.tile_rows = kTileRows<Doubles>;
    kernels.gemm = gemm<Doubles>;
  }
#endif
  return kernels;
}

[[maybe_unused]] constexpr Simd kSimd = {{},
                                         kKernels<Floats>,
                                         double_product(),
                                         float_loop,
                                         function_loop,
                                         integer_loop,
                                         double_loop,
                                         any_cast_loop,
                                         winograd_input,
                                         winograd_output,
                                         convolve_spectra,
                                         magnitudes,
                                         score_keys<>,
                                         weigh_values<>,
                                         exponentiate,
                                         scale_in_place,
                                         gru_cell,
                                         if_bytes(center),
                                         if_bytes(copy_bytes),
                                         if_bytes(largest_bytes_by<hn::ScalableTag<uint8_t>>),
                                         requantize,
                                         if_bytes(rescale<int32_t>),
                                         rescale<float>,
                                         sum_rows,
                                         on_columns<ColumnSoftmax, bool>,
                                         on_columns<ColumnNormalization, float>,
                                         choice_loop,
                                         rms_norm,
                                         rotate_halves,
                                         rotate_neighbours,
                                         round_blocks,
                                         quantize_blocks};

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
