#pragma once

#include "backends/cpu/context.h"

// The weights of a product that rounds its input, in the panels of simd/blocks.h.

namespace penlight::impl::cpu {

const BlockKernel& block_kernel(const Simd& simd);

/// For a MatMul or a Lookup. Integers that keep to 4 bits, as `codes` tells, get only those.
Pack block_packing(const Node& node, const View& weights, WeightAdvice::Range codes, const Simd& simd);
Kernel pack_blocks(const Pack& pack, const Node& node, const Context& context);

struct BlockMatrix {
  /// `sizes` are those of the weights before they were packed.
  BlockMatrix(const Pack& pack, const Dims& sizes, const Simd& simd);

  int64_t panel_bytes() const { return kernel.panel_columns * layout.column_bytes(); }
  int64_t panels() const { return ceil_div(columns, kernel.panel_columns); }
  int64_t blocks() const { return layout.groups * layout.group_blocks; }
  /// Gives one column's `depth` weights.
  void dequantize(const std::byte* packed, int64_t column, float* out) const;

  const BlockKernel& kernel;
  int64_t depth;
  int64_t columns;
  BlockLayout layout;
};

}  // namespace penlight::impl::cpu
