#pragma once

#include "plan/graph.h"

namespace penlight::impl::vulkan {

/// The order in which the shaders read a node's weights: the result's columns lie side by side.
Dims weight_order(const Node& node, int rank);

/// Puts nodes before constant weights that give them that order, in the dtype that the file has or as float16.
///
/// Quantized codes are interleaved where their sizes allow, and then viewed as [words along the sum, columns, 4 bytes].
/// Their scales and shifts become dense. A product that rounds its input gets a RoundInput. With few buffers a
/// Lookup has none for the flag of a failure, so it gets a Gather that checks its indices.
void arrange_for_shaders(Graph& graph, bool as_float16, bool has_many_buffers);

}  // namespace penlight::impl::vulkan
