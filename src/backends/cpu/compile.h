#pragma once

#include "backends/cpu/context.h"

// One function for each primitive. Each takes a node whose operands lie as CpuBackend asked.

namespace penlight::impl::cpu {

Kernel compile(const Chain& chain, const Node& node, const Context& context);
Kernel compile(const Iota& iota, const Node& node, const Context& context);
Kernel compile(const Special& special, const Node& node, const Context& context);
Kernel compile(const Update& update, const Node& node, const Context& context);
Kernel compile(const Concat& concat, const Node& node, const Context& context);
Kernel compile(const Gather& gather, const Node& node, const Context& context);
Kernel compile(const Scatter& scatter, const Node& node, const Context& context);
Kernel compile(const Reduce& reduce, const Node& node, const Context& context);
Kernel compile(const Scan& scan, const Node& node, const Context& context);
Kernel compile(const ArgSort& sort, const Node& node, const Context& context);
Kernel compile(const Softmax& softmax, const Node& node, const Context& context);
Kernel compile(const Normalize& normalize, const Node& node, const Context& context);
Kernel compile(const MatMul& matmul, const Node& node, const Context& context);
Kernel compile(const Conv& conv, const Node& node, const Context& context);
Kernel compile(const Correlate& correlate, const Node& node, const Context& context);
Kernel compile(const Pool& pool, const Node& node, const Context& context);
Kernel compile(const AdaptivePool& pool, const Node& node, const Context& context);
Kernel compile(const Lstm& lstm, const Node& node, const Context& context);
Kernel compile(const Fft& fft, const Node& node, const Context& context);
Kernel compile(const Factorize& factorize, const Node& node, const Context& context);
Kernel compile(const SolveTriangular& solve, const Node& node, const Context& context);
Kernel compile(const Pack& pack, const Node& node, const Context& context);

// The forms of Conv, as its weights were packed.
Kernel compile_depthwise(const Conv& conv, const Node& node, const Context& context);
Kernel compile_winograd(const Conv& conv, const Node& node, const Context& context);

/// Whether Reduce can read its operand where it lies.
bool reduces_in_place(const Reduce& reduce, const Operand& operand);

}  // namespace penlight::impl::cpu
