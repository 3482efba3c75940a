#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/function_ref.h"
#include "plan/graph.h"
#include "plan/host_backend.h"

// The planner's passes, in the order in which they run. Each leaves no dead node on the schedule.

namespace penlight::impl {

/// Points the readers of a plain copy at the original, which nothing can change.
void skip_copies(Graph& graph);

/// Lets a Scatter of a whole node become an update, and an update be the output that would only copy it. That is how an
/// export, which has no writes, changes a cache.
void update_in_place(Graph& graph);

/// Where an output is only the last rows of a node, computes just those, and just what they need.
void skip_unread_rows(Graph& graph);

/// Replaces the nodes that zero a Softmax's masked rows, as exports spell attention, with a setting of the Softmax.
void fuse_masked_softmax(Graph& graph, const Tape& tape, const Backend& backend);

/// Makes an Attention of two products with a Softmax between them.
void fuse_attention(Graph& graph, const Tape& tape, const Backend& backend);

/// Points an Attention at the keys and values behind the copies that widen them, or repeat them for each head.
void read_caches_in_place(Graph& graph, const Tape& tape);

/// Makes an RmsNorm, a Rotary or a SiLU of the nodes that spell one out.
void fuse_decoder_rows(Graph& graph, const Tape& tape);

/// Lets 8-bit integers stay so through a clamp, a maximum pooling or a join, where a file dequantizes them for that.
void keep_bytes(Graph& graph, const Tape& tape);

/// Makes an int8 product of a Conv or MatMul whose operands are both dequantized. Their scales go to its epilogue.
void find_int8_products(Graph& graph, const Backend& backend);

/// Lets products read weights in the form that they are stored in, where those are widened or dequantized.
void find_stored_weights(Graph& graph, const Tape& tape, const Backend& backend);

/// Lets a product with integer weights multiply integers, where the model rounds its input to int8. If `quantize` asks
/// for that, it gives every linear layer such weights and such an input.
void round_inputs(Graph& graph, const Tape& tape, Quantize quantize);

/// Makes a Lookup of an embedding whose table a product has packed too, or is to be quantized.
void look_up_packed_tables(Graph& graph, const Tape& tape, Quantize quantize);

/// Lets any other embedding take its rows first, and widen or dequantize only those.
void look_up_stored_tables(Graph& graph, const Tape& tape);

/// Moves the scale, bias, residual and activation that follow a Conv or MatMul into it. A constant scale goes into the
/// weights, which is how batch norm disappears.
void fuse_epilogues(Graph& graph, const Target& target);

/// Lets an int8 product write 8-bit integers, where its result is quantized again.
void narrow_int8_results(Graph& graph);

/// Makes a Requantize of what is left of quantizing, with the dequantizing and the sum before it.
void fuse_requantizing(Graph& graph, const Tape& tape);

/// Lets products multiply 16-bit floats, where the back end was asked to, and pass their results on as such.
void multiply_halves(Graph& graph, const HostBackend& backend);

/// Puts a Pack before the weights of each node that needs one, and a RoundInput before an input that is rounded.
void pack_weights(Graph& graph, const HostBackend& backend, WeightAdvice& advice);

/// Replaces what depends only on weights with its value. `fold` gets a finished tape with one output.
void fold_constants(Graph& graph, const Tape& tape, FunctionRef<std::shared_ptr<const Buffer>(const Tape&)> fold);

/// What identifies the value of a tape that `fold` got.
std::vector<int64_t> constant_key(const Tape& tape);

/// Makes Siblings of the products that share a RoundInput.
void join_siblings(Graph& graph);

/// Turns every Elementwise into a Chain, or into an op of its reader's.
void fuse_chains(Graph& graph, const Target& target);

/// Chooses how each node lies in memory, points views at that memory, and adds copies where strides can't express it.
void lay_out(Graph& graph, const Target& target);

/// Makes one Resample of two that only move elements, along axes that are neighbours in memory.
void join_resampling(Graph& graph);

/// Joins a large node and its only reader into Strips.
void join_strips(Graph& graph, const HostBackend& backend);

}  // namespace penlight::impl
