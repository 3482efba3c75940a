#pragma once

#include "plan/graph.h"

namespace penlight::impl {

inline bool rounds_inputs(Quantize quantize) { return quantize == Quantize::Int8 || quantize == Quantize::Int4; }

/// What a linear layer's float weights [K, N] become if the model is to be quantized so.
Quantize conversion_for(const Operand& weights, Quantize quantize);

/// Whether the weights of a MatMul or a Lookup are integers that can meet a rounded input: symmetric, with scales for
/// whole blocks.
bool has_integer_blocks(const Node& node);

}  // namespace penlight::impl
