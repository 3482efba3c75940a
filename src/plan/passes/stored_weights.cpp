#include <utility>

#include "plan/passes/grouped_weights.h"
#include "plan/passes/passes.h"

namespace penlight::impl {
namespace {

// An export transposes weights by a copy.
Operand before_rearranging(const Graph& graph, const Operand& operand) {
  const Node& node = graph[operand.node];
  const bool is_copy = node.is_elementwise(ElementOp::Cast) && node.operands[0].dtype == operand.dtype &&
                       graph.reads_in_order(operand) && node.type.sizes == operand.view.sizes;
  return is_copy ? node.operands[0] : operand;
}

// A 16-bit model dequantizes its weights to 16 bits, which the product then widens. Left out, that only rounds less.
Operand before_narrowing(Graph& graph, const Tape& tape, const Operand& weights) {
  if (!graph[weights.node].widens() || is_integer(graph[weights.node].operands[0].dtype)) return weights;
  Matcher match(graph, tape);
  Matcher::Found source = match.unary(match.unary(weights, ElementOp::Cast), ElementOp::Cast);
  if (!source) return weights;
  if (source->dtype == DType::Int8 && graph[source->node].is_constant) {
    const Dims order = source->view.memory_order();
    source->view = source->view.permuted(order);
    source = graph.schedule_new(Elementwise::cast(DType::Float32), {DType::Float32, source->view.sizes}, {*source},
                                graph[weights.node].origin);
    source->view = source->view.permuted(inverse(order));
  } else if (source->dtype != DType::Float32 || !Dequantization(graph, *source).integers) {
    return weights;
  }
  match.accept();
  return *source;
}

void read_in_product(Graph& graph, const Tape& tape, int32_t id) {
  const Operand weights = before_narrowing(graph, tape, before_rearranging(graph, graph[id].operands[1]));
  if (is_widened_constant(graph, weights)) {
    const Operand stored = graph.before_widening(weights);
    graph[id].operands[1] = stored;
    return;
  }
  const bool is_conv = graph[id].is<Conv>();
  if (!is_conv && (!graph[id].is<MatMul>() || weights.view.rank() != 2)) return;
  GroupedWeights found(graph, tape, weights, is_conv ? 0 : 1);
  if (!found.is_found() || (is_conv && found.groups() > 1)) return;
  std::vector<Operand> operands = {graph[id].operands[0], found.codes(), found.scales()};
  if (found.has_zero_points()) operands.push_back(found.zero_points());
  for (Operand& numbers : std::span(operands).subspan(kScalesOperand)) numbers.view = numbers.view.permuted({1, 0});
  graph[id].operands = std::move(operands);
  graph[id].set_quantized(found.form());
}

}  // namespace

void find_stored_weights(Graph& graph, const Tape& tape, const Backend& backend) {
  for (const int32_t id : std::exchange(graph.schedule, {})) {
    const Node& node = graph[id];
    if (node.type.dtype == DType::Float32 && node.has_weights() && node.quantized().kind == Quantized::Kind::No &&
        node.operands[1].view.numel() > 0 && backend.reads_stored_weights(node)) {
      read_in_product(graph, tape, id);
    }
    graph.schedule.push_back(id);
  }
  graph.remove_dead_nodes();
}

}  // namespace penlight::impl
