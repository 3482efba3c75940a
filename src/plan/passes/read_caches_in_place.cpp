#include "plan/passes/matcher.h"
#include "plan/passes/passes.h"

namespace penlight::impl {
namespace {

// Null unless the operand reads a copy that is larger than its source.
const Node* enlarging_copy(const Graph& graph, const Operand& operand) {
  const Node& node = graph[operand.node];
  if (!node.is_elementwise(ElementOp::Cast) || node.type.rank() < 2) return nullptr;
  const Operand& source = node.operands[0];
  const bool repeats = source.dtype == operand.dtype && source.view.is_broadcast();
  return (repeats || (node.widens() && is_floating(source.dtype))) && source.view.strides.back() == 1 ? &node : nullptr;
}

// A copy for each head has a dimension for the heads that share their keys, which the Attention then needs too.
void split_heads(Node& attention, const Dims& heads) {
  const auto with_heads = [&](const Dims& sizes) { return concat(heads, sizes.slice(sizes.size() - 2, sizes.size())); };
  if (numel(with_heads(attention.type.sizes)) != attention.numel()) return;
  std::vector<Operand> operands = attention.operands;
  for (Operand& operand : operands) {
    if (operand.view.rank() == 0) continue;
    const std::optional<View> view = operand.view.reshaped(with_heads(operand.view.sizes));
    if (!view) return;
    operand.view = *view;
  }
  attention.operands = std::move(operands);
  attention.type.sizes = with_heads(attention.type.sizes);
  attention.logical_strides = attention.strides = View::contiguous(attention.type.sizes).strides;
}

}  // namespace

void read_caches_in_place(Graph& graph, const Tape& tape) {
  for (const int32_t id : graph.schedule) {
    Node& node = graph[id];
    if (!node.is<Attention>() || node.type.dtype != DType::Float32) continue;
    for (const int index : {Attention::kKey, Attention::kValue}) {
      while (const Node* copy = enlarging_copy(graph, node.operands[index])) {
        if (copy->type.rank() > node.type.rank()) split_heads(node, copy->type.sizes.slice(0, copy->type.rank() - 2));
        Matcher match(graph, tape);
        const Matcher::Found source = match.through(node.operands[index], copy->operands[0]);
        if (!source) break;
        match.accept();
        node.operands[index] = *source;
      }
    }
    node.as<Attention>()->reads_cache = graph[node.operands[Attention::kKey].node].is_update() ? 1 : 0;
  }
  graph.remove_dead_nodes();
}

}  // namespace penlight::impl
