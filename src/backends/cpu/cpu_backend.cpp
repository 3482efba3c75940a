#include "backends/cpu/cpu_backend.h"

#include <algorithm>

#include "backends/cpu/compile.h"
#include "backends/cpu/products/block_panels.h"
#include "backends/cpu/products/integer_panels.h"
#include "backends/cpu/products/pack.h"
#include "core/limits.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// Their code is large, so a selective build has it only if one of its operators needs it.
constexpr bool kHasDecoderKernels = is_selected("decoders");
constexpr bool kHasAttention = is_selected("attention");
constexpr bool kHasRecurrence = is_selected("add_recurrent") || is_selected("add_quantized_recurrent");
constexpr bool kHasFourier =
    is_selected("add_fourier") || is_selected("add_spectrogram") || is_selected("add_core_forms");
constexpr bool kHasResampling = is_selected("add_resizing") || is_selected("add_padding");
constexpr bool kHasGradients = is_selected("add_autograd") || is_selected("training");
template <class P, class... Some>
constexpr bool kIsOneOf = (std::is_same_v<P, Some> || ...);
template <class P>
constexpr bool kIsLeftOut = (!is_selected("factorizations") && kIsOneOf<P, Factorize, SolveTriangular>) ||
                            (!kHasAttention && kIsOneOf<P, Attention>) || (!kHasResampling && kIsOneOf<P, Resample>) ||
                            (kIsSelectiveBuild && kIsOneOf<P, Sample, Bags>) ||
                            (!kHasRecurrence && kIsOneOf<P, Planned<Lstm>, Planned<Gru>>) ||
                            (!kHasFourier && kIsOneOf<P, Fft>) || (!kHasGradients && kIsOneOf<P, Correlate>) ||
                            (!kHasDecoderKernels && kIsOneOf<P, Lookup, RoundInput, Siblings, RmsNorm, Rotary>);

[[noreturn, maybe_unused, gnu::noinline]] void refuse_left_out(std::string_view primitive) {
  fail_with_hint(ErrorCode::Unsupported, kSelectiveHint, "this build has no kernel for {}", primitive);
}

bool is_spatial(const Node& node) { return node.is<Conv>() || node.is<Pool>() || node.is<AdaptivePool>(); }

bool has_adjacent_columns(const View& view) { return view.sizes.back() <= 1 || view.strides.back() == 1; }

// Whether the kernel can read the operand where it lies, when that is neither channels-last nor row-major.
bool reads_any_strides(const Node& node, int index) {
  const Operand& operand = node.operands[index];
  if (node.is<Chain>() || node.is<Update>() || node.is<Concat>() || node.is<Gather>() || node.is<Scatter>() ||
      node.is<Pack>()) {
    return true;
  }
  if (node.is<Attention>()) return size_of(operand.dtype) != 2 || has_adjacent_columns(operand.view);
  if (const auto* rotary = node.as<Rotary>())
    return (index == 0 && rotary->pairs_neighbours) || has_adjacent_columns(operand.view);
  if (const auto* reduce = node.as<Reduce>()) return reduces_in_place(*reduce, operand);
  if (node.is<Softmax>() || node.is<Normalize>()) return works_across_rows(node);
  if (node.is<Sample>()) return index == 0 && !samples_runs(node);
  if (!node.is<MatMul>() || node.is_int8() || node.multiplies_halves() || has_tiny_matrices(node)) return false;
  return operand.dtype == DType::Int64 || (index == 0 && has_adjacent_columns(operand.view));
}

}  // namespace

CpuBackend::CpuBackend(int threads, const Simd& simd, const Cores& cores, bool multiplies_halves)
    : context_(threads > 0 ? threads : std::min(static_cast<int>(cores.fast.size()), kMaxThreads), simd, cores),
      multiplies_halves_(multiplies_halves && simd.halves != nullptr) {}

bool CpuBackend::takes_epilogue(const Node& node) const {
  return node.type.dtype == DType::Float32 && !has_tiny_matrices(node);
}

bool CpuBackend::takes_activation(const Node& /*node*/, ElementOp op) const {
  return context_.simd.float_loop(op) != nullptr;
}

std::optional<Pack> CpuBackend::packing(const Node& node, const View& weights, WeightAdvice::Range codes) const {
  if (node.type.dtype == DType::Int64 || has_tiny_matrices(node)) return std::nullopt;
  if constexpr (kHasDecoderKernels) {
    if (node.rounds_input()) return block_packing(node, weights, codes, context_.simd);
  }
  if (node.multiplies_halves()) {
    const NarrowKernel& kernel = *context_.simd.halves;
    return is_depthwise(node.as<Conv>(), weights.sizes)
               ? plain_packing(node.as<Conv>(), {kernel.row_dtype, weights.sizes}, context_.simd)
               : narrow_packing(node.as<Conv>(), weights.sizes, kernel);
  }
  const DType stored = node.fusion().converts_to == Quantize::Float16 ? DType::Float16 : node.operands[1].dtype;
  if (is_depthwise(node.as<Conv>(), weights.sizes)) {
    const bool widens = node.is_int8() && (node.type.dtype == DType::Float32 ||
                                           !slides_on_narrow(node, weights.sizes, *context_.simd.int8));
    return plain_packing(node.as<Conv>(), {widens ? DType::Float32 : stored, weights.sizes}, context_.simd);
  }
  if (node.is_int8()) return narrow_packing(node.as<Conv>(), weights.sizes, *context_.simd.int8);
  if (is_integer(stored)) return integer_packing(node, weights, codes, context_.simd);
  const Pack plain = plain_packing(node.as<Conv>(), {stored, weights.sizes}, context_.simd);
  const bool is_product =
      (node.is<Conv>() || node.is<MatMul>()) && static_cast<WeightForm>(plain.form) != WeightForm::Depthwise;
  if (!is_product || stored != DType::Float32) return plain;
  return column_packing(node.as<Conv>(), weights.sizes, context_.simd).value_or(plain);
}

std::optional<Pack> CpuBackend::larger_packing(const Node& node, const View& weights) const {
  if (!node.is<Conv>() || node.operands[1].dtype != DType::Float32 || node.multiplies_halves()) return std::nullopt;
  const std::optional<Pack> winograd = winograd_packing(*node.as<Conv>(), weights.sizes, context_.simd);
  return winograd ? winograd : spectra_packing(*node.as<Conv>(), weights.sizes, context_.simd);
}

bool CpuBackend::has_kernel(PrimitiveBytes fused, OperandTypes operands) const {
  if (std::ranges::any_of(operands, [](const TensorType& x) { return numel(x.sizes) == 0; })) return false;
  if (fused.as<Softmax>() != nullptr || fused.as<Scatter>() != nullptr) return true;
  if (fused.as<Resample>() != nullptr) return kHasResampling && operands[0].dtype == DType::Float32;
  if (fused.as<Sample>() != nullptr || fused.as<Bags>() != nullptr)
    return !kIsSelectiveBuild && operands[0].dtype == DType::Float32 &&
           (operands.size() == 3 || operands[3].dtype == DType::Float32);
  if (!kHasAttention && fused.as<Attention>() != nullptr) return false;
  const auto* conv = fused.as<Conv>();
  const auto* matmul = fused.as<MatMul>();
  const Dims& weights = operands[1].sizes;
  const Quantized how = conv != nullptr ? conv->quantized : matmul != nullptr ? matmul->quantized : Quantized();
  if (how.rounding != Quantized::Rounding::None)
    return kHasDecoderKernels &&
           how.has_blocks(operands[1].dtype, operands[0].sizes.back(), operands[kScalesOperand].sizes[0]);
  if (how.kind != Quantized::Kind::Int8)
    return operands[0].dtype == DType::Float32 && !runs_as_depthwise(conv, weights, context_.simd);
  if (!has_byte_kernels() || context_.simd.int8 == nullptr) return false;
  if (conv == nullptr) return weights[weights.size() - 2] <= kMaxInt8Depth;
  // Groups that fill little of a vector are faster as floats.
  const bool is_sparse = runs_as_depthwise(conv, weights, context_.simd) && weights[1] < 4;
  return is_depthwise(conv, weights) || (!is_sparse && numel(weights.slice(1, 4)) <= kMaxInt8Depth);
}

bool CpuBackend::reads_stored_weights(const Node& node) const {
  return !runs_as_depthwise(node.as<Conv>(), node.operands[1].view.sizes, context_.simd);
}

std::optional<DType> CpuBackend::half_dtype() const {
  return multiplies_halves_ ? std::optional(context_.simd.halves->row_dtype) : std::nullopt;
}

HostBackend::HalfKernel CpuBackend::half_kernel(const Node& node) const {
  const Conv* conv = node.as<Conv>();
  const Operand& weights = node.operands[1];
  const Dims& sizes = weights.view.sizes;
  if (node.type.dtype != DType::Float32 || !is_floating(weights.dtype) || node.numel() == 0 ||
      node.operands[0].view.numel() == 0 || (conv == nullptr && sizes.size() > 2)) {
    return HalfKernel::None;
  }
  if (is_depthwise(conv, sizes)) {
    const bool has_kernel = slides_on_narrow(node, sizes, *context_.simd.halves) && !node.fusion().epilogue.activation;
    return has_kernel ? HalfKernel::Between : HalfKernel::None;
  }
  // The other methods save more than half.
  const bool has_better = runs_as_depthwise(conv, sizes, context_.simd) || larger_packing(node, weights.view) ||
                          column_packing(conv, sizes, context_.simd);
  return has_better ? HalfKernel::None : HalfKernel::Any;
}

bool CpuBackend::has_byte_kernels() const { return is_selected("bytes"); }

bool CpuBackend::has_decoder_kernels() const { return kHasDecoderKernels; }

bool CpuBackend::runs_in_strips(std::span<const StripStage> stages) const { return gains_by_strips(stages, context_); }

std::optional<Dims> CpuBackend::operand_order(const Node& node, int operand) const {
  const View& view = node.operands[operand].view;
  if (view.numel() == 0 || reads_any_strides(node, operand)) return std::nullopt;
  const Dims order =
      node.is<Requantize>() || (node.is<Resample>() && operand == 0) ? node.operands[0].view.memory_order()
      : (is_spatial(node) || node.is<Correlate>() || node.is<Sample>()) && view.rank() == 4 ? channels_last_order(4)
                                                                                            : Dims::iota(view.rank());
  return view.is_dense_in(order) ? std::nullopt : std::optional(order);
}

std::optional<Dims> CpuBackend::result_order(const Node& node) const {
  if (node.is<Chain>() || node.is<Concat>() || node.is<Gather>()) return std::nullopt;
  if (node.is<Sample>()) return samples_runs(node) ? std::optional<Dims>({0, 2, 1}) : std::nullopt;
  const bool is_across_rows = (node.is<Softmax>() || node.is<Normalize>()) && works_across_rows(node);
  if (node.is<Resample>() || node.is<Requantize>() || is_across_rows) return node.operands[0].view.memory_order();
  return is_spatial(node) ? channels_last_order(4) : Dims::iota(node.type.rank());
}

Kernel CpuBackend::kernel_for(const Node& node) const {
  if (node.numel() == 0) return {};
  if constexpr (kHasDecoderKernels) {
    if (node.is<MatMul>() && node.rounds_input()) return compile_block_product(node, context_);
    if (const auto* pack = node.as<Pack>();
        pack != nullptr && static_cast<WeightForm>(pack->form) == WeightForm::Blocks)
      return pack_blocks(*pack, node, context_);
  }
  constexpr int kAlone = StripStage::kNotStreamed;
  Kernel kernel = std::visit(
      [&]<class P>(const P& primitive) -> Kernel {
        if constexpr (kIsLeftOut<P>) {
          refuse_left_out(P::name);
        } else if constexpr (requires { cpu::compile(primitive, node, context_); }) {
          return cpu::compile(primitive, node, context_);
        } else if constexpr (requires { stage_of(primitive, node, kAlone, context_); }) {
          return run_alone(stage_of(primitive, node, kAlone, context_), size_of(node.type.dtype), context_);
        } else {
          fail(ErrorCode::Internal, "internal error: the CPU has no kernel for {}", P::name);
        }
      },
      node.primitive);
  const bool only_moves =
      node.is<Chain>() || node.is<Update>() || node.is<Concat>() || node.is<Gather>() || node.is<Pack>();
  const bool has_vectors = (node.is<MatMul>() || node.is<Conv>()) && context_.simd.doubles.lanes > 1;
  const bool is_numerics = node.is<Special>() || node.is<Factorize>() || node.is<SolveTriangular>();
  if (is_numerics || (node.type.dtype == DType::Float64 && !only_moves && !has_vectors))
    kernel.slow_path = "it computes in float64, an element at a time";
  return kernel;
}

}  // namespace penlight::impl::cpu
