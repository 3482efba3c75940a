#include <utility>

#include "plan/passes/grouped_weights.h"
#include "plan/passes/passes.h"
#include "plan/passes/quantizing.h"

namespace penlight::impl {
namespace {

bool takes_rows(const Node& node) {
  return node.is<Gather>() && node.as<Gather>()->axis == 0 && node.type.rank() == 2 &&
         node.operands[1].view.strides[1] == 0 && !node.is_constant;
}

// The rows are taken first, and only they are widened.
void read_in_lookup(Graph& graph, const Tape& tape, int32_t id) {
  const Node lookup = graph[id];
  const Operand& table = lookup.operands[0];
  const Operand& index = lookup.operands[1];
  const int64_t count = index.view.sizes[0];
  const auto add = [&](const Primitive& primitive, const TensorType& type, std::vector<Operand> operands) {
    return graph.schedule_new(primitive, type, std::move(operands), lookup.origin);
  };
  const auto rows_of = [&](const Operand& stored, const Dims& sizes) {
    Operand positions = index;
    positions.view.sizes[1] = stored.view.sizes[1];
    const Operand taken = add(Gather{0}, {stored.dtype, positions.view.sizes}, {stored, positions});
    Operand wide = add(Elementwise::cast(DType::Float32), {DType::Float32, positions.view.sizes}, {taken});
    wide.view = View::contiguous(sizes);
    return wide;
  };
  Operand rows;
  if (is_widened_constant(graph, table)) {
    rows = rows_of(graph.before_widening(table), lookup.type.sizes);
  } else if (GroupedWeights found(graph, tape, table, 0); found.is_found() && !found.are_nibbles()) {
    const TensorType type{DType::Float32, {count, found.groups(), table.view.sizes[1] / found.groups()}};
    const auto applied = [&](ElementOp op, const Operand& numbers) {
      Operand each = rows_of(numbers, {count, found.groups(), 1});
      each.view = each.view.broadcast_to(type.sizes);
      return add(Elementwise{op}, type, {rows, each});
    };
    rows = rows_of(found.codes(), type.sizes);
    if (found.has_zero_points()) rows = applied(ElementOp::Sub, found.zero_points());
    rows = applied(ElementOp::Mul, found.scales());
    rows.view = View::contiguous(lookup.type.sizes);
  } else {
    return;
  }
  graph[id].primitive = Elementwise::cast(DType::Float32);
  graph[id].operands = {rows};
}

// The Lookup that would read the table as a linear layer's weights, without its indices.
std::optional<Node> lookup_in(Graph& graph, const Tape& tape, Operand table) {
  table.view = table.view.permuted({1, 0});
  Node lookup{Lookup(), {}, {Operand()}};
  if (is_widened_constant(graph, table)) {
    lookup.operands.push_back(graph.before_widening(table));
  } else if (graph[table.node].is_constant && graph[table.node].depends_on_weights) {
    lookup.operands.push_back(table);
  } else if (GroupedWeights found(graph, tape, table, 1); found.is_found() && !found.has_zero_points()) {
    lookup.operands = {Operand(), found.codes(), found.scales()};
    lookup.operands.back().view = lookup.operands.back().view.permuted({1, 0});
    lookup.as<Lookup>()->quantized = found.form();
  } else {
    return std::nullopt;
  }
  return lookup;
}

bool has_weights_of(const Node& product, const Node& lookup) {
  const auto is_same = [](const Operand& a, const Operand& b) { return a.node == b.node && a.view == b.view; };
  return product.is<MatMul>() && !product.is_constant && !product.is_int8() &&
         std::ranges::equal(std::span(product.operands).subspan(1), std::span(lookup.operands).subspan(1), is_same);
}

// Gives it the form of the weights, and returns whether a Lookup is the better way to read them.
bool choose_form(const Graph& graph, Node& lookup, Quantize quantize) {
  Quantized& how = lookup.as<Lookup>()->quantized;
  const bool has_floats = is_floating(lookup.operands[1].dtype);
  for (int32_t id = 0; id < graph.size(); ++id) {
    if (!has_weights_of(graph[id], lookup) || (!has_floats && !graph[id].rounds_input())) continue;
    how = graph[id].quantized();
    lookup.fusion().converts_to = graph[id].fusion().converts_to;
    return true;
  }
  if (has_floats) lookup.fusion().converts_to = conversion_for(lookup.operands[1], quantize);
  const bool is_in_blocks =
      has_floats ? rounds_inputs(lookup.fusion().converts_to) : how.bits == 4 && has_integer_blocks(lookup);
  if (is_in_blocks) how.rounding = Quantized::Rounding::Blocks;
  return is_in_blocks || lookup.fusion().converts_to != Quantize::None;
}

void read_packed(Graph& graph, const Tape& tape, int32_t id, Quantize quantize) {
  const TensorType type = graph[id].type;
  std::optional<Node> lookup = lookup_in(graph, tape, graph[id].operands[0]);
  if (!lookup || !choose_form(graph, *lookup, quantize)) return;
  const Operand& index = graph[id].operands[1];
  lookup->operands[0] = index;
  lookup->operands[0].view = {{index.view.sizes[0]}, {index.view.strides[0]}, index.view.offset};
  const Operand rows =
      graph.schedule_new(lookup->primitive, {DType::Float32, type.sizes}, lookup->operands, graph[id].origin);
  graph[id].primitive = Elementwise::cast(type.dtype);
  graph[id].operands = {rows};
}

}  // namespace

void look_up_packed_tables(Graph& graph, const Tape& tape, Quantize quantize) {
  for (const int32_t id : std::exchange(graph.schedule, {})) {
    const DType dtype = graph[id].type.dtype;
    if (takes_rows(graph[id]) && is_floating(dtype) && dtype != DType::Float64) read_packed(graph, tape, id, quantize);
    graph.schedule.push_back(id);
  }
  graph.remove_dead_nodes();
}

void look_up_stored_tables(Graph& graph, const Tape& tape) {
  for (const int32_t id : std::exchange(graph.schedule, {})) {
    if (takes_rows(graph[id]) && graph[id].type.dtype == DType::Float32) read_in_lookup(graph, tape, id);
    graph.schedule.push_back(id);
  }
  graph.remove_dead_nodes();
}

}  // namespace penlight::impl
