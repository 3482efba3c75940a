#include <utility>

#include "plan/passes/passes.h"

namespace penlight::impl {
namespace {

bool only_moves(const Node& node) { return node.is<Resample>() && node.operands.size() == 2 && node.numel() > 0; }

// The reader stands for both, with the outer axis first. Moves along different axes can be made in either order.
void join(Node& reader, const Node& producer) {
  std::pair<const Node*, const Node*> nodes = {&reader, &producer};
  const auto axis_of = [](const Node* node) { return node->as<Resample>()->axis; };
  if (reader.strides[axis_of(nodes.first)] < reader.strides[axis_of(nodes.second)])
    std::swap(nodes.first, nodes.second);
  const int64_t outer = axis_of(nodes.first);
  const int64_t inner = axis_of(nodes.second);
  const auto are_adjacent = [&](const View& view) {
    return view.sizes[outer] > 1 && view.sizes[inner] > 1 &&
           view.strides[outer] == view.sizes[inner] * view.strides[inner];
  };
  if (!are_adjacent(reader.memory_view()) || !are_adjacent(producer.operands[0].view)) return;
  reader.operands = {producer.operands[0], nodes.first->operands[1], nodes.second->operands[1]};
  reader.primitive = Resample{outer, 1, inner};
}

}  // namespace

void join_resampling(Graph& graph) {
  const std::vector<int32_t> uses = graph.count_uses();
  const std::vector<int32_t> updates = graph.count_earlier_updates();
  for (const int32_t id : graph.schedule) {
    if (!only_moves(graph[id])) continue;
    const Operand& read = graph[id].operands[0];
    const Node& producer = graph[read.node];
    if (only_moves(producer) && uses[read.node] == 1 && updates[read.node] == updates[id] &&
        read.offset_parameter == Operand::kFixedOffset && read.view.sizes == producer.type.sizes &&
        read.view.is_dense_in(producer.memory_view().memory_order())) {
      join(graph[id], producer);
    }
  }
  graph.remove_dead_nodes();
}

}  // namespace penlight::impl
