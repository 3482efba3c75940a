#pragma once

#include "backends/cpu/context.h"
#include "backends/cpu/stage.h"

// One function for each primitive. Each takes a node whose operands lie as CpuBackend asked.

namespace penlight::impl::cpu {

Kernel compile(const Chain& chain, const Node& node, const Context& context);
Kernel compile(const Iota& iota, const Node& node, const Context& context);
Kernel compile(const Special& special, const Node& node, const Context& context);
Kernel compile(const Update& update, const Node& node, const Context& context);
Kernel compile(const Concat& concat, const Node& node, const Context& context);
Kernel compile(const Gather& gather, const Node& node, const Context& context);
Kernel compile(const Scatter& scatter, const Node& node, const Context& context);
Kernel compile(const Resample& resample, const Node& node, const Context& context);
Kernel compile(const Sample& sample, const Node& node, const Context& context);
Kernel compile(const Bags& bags, const Node& node, const Context& context);
Kernel compile(const Softmax& softmax, const Node& node, const Context& context);
Kernel compile(const Normalize& normalize, const Node& node, const Context& context);
Kernel compile(const Reduce& reduce, const Node& node, const Context& context);
Kernel compile(const Scan& scan, const Node& node, const Context& context);
Kernel compile(const ArgSort& sort, const Node& node, const Context& context);
Kernel compile(const MatMul& matmul, const Node& node, const Context& context);
Kernel compile(const Conv& conv, const Node& node, const Context& context);
Kernel compile(const Correlate& correlate, const Node& node, const Context& context);
Kernel compile(const Lstm& lstm, const Node& node, const Context& context);
Kernel compile(const Gru& gru, const Node& node, const Context& context);
Kernel compile(const Attention& attention, const Node& node, const Context& context);
Kernel compile(const Fft& fft, const Node& node, const Context& context);
Kernel compile(const Factorize& factorize, const Node& node, const Context& context);
Kernel compile(const SolveTriangular& solve, const Node& node, const Context& context);
Kernel compile(const Pack& pack, const Node& node, const Context& context);
Kernel compile(const Strips& strips, const Node& node, const Context& context);
Kernel compile(const Lookup& lookup, const Node& node, const Context& context);
Kernel compile(const RoundInput& round, const Node& node, const Context& context);
Kernel compile(const Siblings& siblings, const Node& node, const Context& context);
Kernel compile(const RmsNorm& norm, const Node& node, const Context& context);
Kernel compile(const Rotary& rotary, const Node& node, const Context& context);

// The other forms of Conv and MatMul, as their weights were packed.
Kernel compile_winograd(const Conv& conv, const Node& node, const Context& context);
Kernel compile_clipped_conv(const Conv& conv, const Node& node, const Context& context);
bool is_mostly_over_padding(const Conv& conv, const Node& node);
Kernel compile_narrow_product(const Node& node, const Context& context);
Kernel compile_block_product(const Node& node, const Context& context);
/// None if the direct method is faster for this input.
std::optional<Kernel> compile_fft_conv(const Conv& conv, const Node& node, const Context& context);
/// Writes only the spectra of `WeightForm::Spectra`.
Kernel pack_spectra(const View& weights, const Context& context);

// The primitives that can be stages. Each gives null for a node that can't. Those without a `compile` never do.
// `streamed` is as in StripStage.
StagePointer stage_of(const Chain& chain, const Node& node, int streamed, const Context& context);
StagePointer stage_of(const Requantize& requantize, const Node& node, int streamed, const Context& context);
StagePointer stage_of(const Softmax& softmax, const Node& node, int streamed, const Context& context);
StagePointer stage_of(const Normalize& normalize, const Node& node, int streamed, const Context& context);
StagePointer stage_of(const MatMul& matmul, const Node& node, int streamed, const Context& context);
StagePointer stage_of(const Conv& conv, const Node& node, int streamed, const Context& context);
StagePointer stage_of(const Pool& pool, const Node& node, int streamed, const Context& context);
StagePointer stage_of(const AdaptivePool& pool, const Node& node, int streamed, const Context& context);
StagePointer depthwise_stage(const Conv& conv, const Node& node, const Context& context);
StagePointer fft_conv_stage(const Conv& conv, const Node& node, const Context& context);
StagePointer narrow_product_stage(const Node& node, const Context& context);

/// Attention with so few queries for each head that it reads the keys and values where they lie.
Kernel compile_attention_step(const Attention& attention, const Node& node, const Context& context);

bool gains_by_strips(std::span<const StripStage> stages, const Context& context);

/// Whether `kernel` can run this depthwise layer, if that gives the elements that it takes.
bool slides_on_narrow(const Node& node, const Dims& weights, const NarrowKernel& kernel);

/// Whether a Sample has so many channels that it reads and writes them side by side.
bool samples_runs(const Node& sample);

/// Whether a Softmax or a Normalize takes neighbouring rows in the lanes of a vector, as its operand lies so.
bool works_across_rows(const Node& node);

/// Whether a MatMul is a batch of matrices so small that packing them would cost more than multiplying.
bool has_tiny_matrices(const Node& node);

/// Whether Reduce can read its operand where it lies.
bool reduces_in_place(const Reduce& reduce, const Operand& operand);

}  // namespace penlight::impl::cpu
