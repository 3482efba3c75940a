#include <algorithm>
#include "plan/passes/matcher.h"
#include "plan/passes/matching.h"
#include "plan/passes/passes.h"
#include "plan/passes/quantizing.h"

namespace penlight::impl {
namespace {

// From round(x / scale) * scale, where scale = max(the largest magnitude in x's block / 127, the least), that x.
std::optional<Operand> before_rounding(Graph& graph, const Tape& tape, const Operand& input) {
  Matcher match(graph, tape);
  Operand blocks = input;
  const std::optional<View> view =
      input.view.reshaped({input.view.sizes[0], input.view.sizes[1] / Quantized::kBlock, Quantized::kBlock});
  if (!view) return std::nullopt;
  blocks.view = *view;
  const auto [levels, scale] = match.binary(blocks, ElementOp::Mul);
  auto [x, divisor] = match.binary(match.unary(levels, ElementOp::Round), ElementOp::Div);
  const Matcher::Found unbounded = match.with_number(scale, ElementOp::Max, Quantized::kLeastBlockScale);
  const Matcher::Found largest = match.with_number(unbounded, ElementOp::Div, 127);
  const std::optional<View> rows = x ? x->view.reshaped(input.view.sizes) : std::nullopt;
  if (!x || !rows || !match.same(scale, divisor) ||
      !match.same(x, match.unary(match.reduced(largest, Reduction::Max), ElementOp::Abs)))
    return std::nullopt;
  match.accept();
  x->view = *rows;
  return x;
}

Quantized::Rounding rounding_for(Graph& graph, const Tape& tape, Node& product, Quantize quantize) {
  using Rounding = Quantized::Rounding;
  const Operand& weights = product.operands[1];
  if (is_floating(weights.dtype)) {
    product.fusion().converts_to = conversion_for(weights, quantize);
    return rounds_inputs(product.fusion().converts_to) ? Rounding::Blocks : Rounding::None;
  }
  if (!has_integer_blocks(product)) return Rounding::None;
  if (const std::optional<Operand> unrounded = before_rounding(graph, tape, product.operands[0])) {
    product.operands[0] = *unrounded;
    return Rounding::Blocks;
  }
  if (!int8_rows(graph, product.operands[0]).empty()) return Rounding::Given;
  return rounds_inputs(quantize) ? Rounding::Blocks : Rounding::None;
}

// Rows from a quantized table often lie just halfway between two levels of the first product's input. The last bit of
// their norm then decides how they round, and each difference grows through the layers.
void follow_executorch_in_first_norm(Graph& graph) {
  const auto first = std::ranges::find_if(
      graph.schedule, [&](int32_t id) { return graph[id].is<MatMul>() && graph[id].rounds_input(); });
  if (first == graph.schedule.end() || graph[*first].quantized().rounding != Quantized::Rounding::Rows) return;
  if (auto* norm = graph[graph[*first].operands[0].node].as<RmsNorm>()) norm->adds_in_order = true;
}

}  // namespace

Quantize conversion_for(const Operand& weights, Quantize quantize) {
  const int64_t inputs = weights.view.sizes[0];
  const int64_t outputs = weights.view.sizes[1];
  if (inputs < Quantized::kBlock || weights.view.is_broadcast()) return Quantize::None;
  if (quantize == Quantize::Float16 && weights.dtype != DType::Float32) return Quantize::None;
  // A vocabulary, and the narrow layers that make the keys and values which many heads share. bindings/python has the
  // same rule.
  const bool is_sensitive = outputs >= 10 * inputs || (outputs <= 512 && 2 * outputs <= inputs);
  return quantize == Quantize::Int4 && is_sensitive ? Quantize::Int8 : quantize;
}

bool has_integer_blocks(const Node& node) {
  const Quantized how = node.quantized();
  const Operand& codes = node.operands[1];
  const int64_t groups = how.kind == Quantized::Kind::Weights ? node.operands[kScalesOperand].view.sizes[0] : 1;
  return how.has_blocks(codes.dtype, codes.view.sizes[0] * 8 / how.bits, groups);
}

void round_inputs(Graph& graph, const Tape& tape, Quantize quantize) {
  for (const int32_t id : graph.schedule) {
    Node& node = graph[id];
    if (!node.is<MatMul>() || node.type.dtype != DType::Float32 || node.type.rank() != 2 || node.is_constant ||
        node.is_int8() || node.rounds_input())
      continue;
    const Node& weights = graph[node.operands[1].node];
    if (weights.is_constant && weights.depends_on_weights && weights.numel() > 0)
      node.as<MatMul>()->quantized.rounding = rounding_for(graph, tape, node, quantize);
  }
  graph.remove_dead_nodes();
  follow_executorch_in_first_norm(graph);
}

}  // namespace penlight::impl
