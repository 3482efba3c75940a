#include <utility>

#include "plan/passes/passes.h"
#include "plan/passes/placement.h"

namespace penlight::impl {
namespace {

class Layout {
 public:
  Layout(Graph& graph, const Target& target)
      : graph_(graph), target_(target), logical_copies_(graph.size(), -1), wants_logical_(graph.size()) {}

  void run() {
    for (const int32_t id : graph_.schedule) {
      if (graph_[id].is_output) wants_logical_[id] = true;
      if (graph_[id].is_update()) wants_logical_[graph_[id].operands[0].node] = true;
    }
    for (const int32_t id : std::exchange(graph_.schedule, {})) place(id);
    for (int32_t& id : graph_.outputs) {
      if (!graph_[id].is_leaf() && Placement(graph_[id]).is_logical()) continue;
      graph_[id].is_output = false;
      id = logical_copy(id);
      graph_[id].is_output = true;
    }
  }

 private:
  void place(int32_t id) {
    // A node that can write in any order follows its first full operand that the planner has rearranged.
    std::optional<Dims> followed;
    for (int i = 0; i < std::ssize(graph_[id].operands); ++i) {
      const bool rearranged = point_at_memory(id, i);
      const View& view = graph_[id].operands[i].view;
      if (rearranged && !followed && !view.is_broadcast()) followed = view.memory_order();
    }
    for (int i = 0; i < std::ssize(graph_[id].operands); ++i) {
      if (const std::optional<Dims> order = target_.operand_order(graph_[id], i)) {
        const Operand copied = copy(graph_[id].operands[i], *order, graph_[id].origin);
        graph_[id].operands[i] = copied;
      }
    }
    Node& node = graph_[id];
    std::optional<Dims> order = node.is_leaf() ? std::nullopt : target_.result_order(node);
    if (!order && !wants_logical_[id]) order = followed;
    node.strides = order ? View::dense(node.type.sizes, *order).strides : node.logical_strides;
    graph_.schedule.push_back(id);
  }

  // Returns whether the view had to change.
  bool point_at_memory(int32_t id, int index) {
    const int32_t source = graph_[id].operands[index].node;
    const Placement placement(graph_[source]);
    if (placement.is_logical()) return false;
    const bool is_updated = index == 0 && graph_[id].is_update();
    const std::optional<View> view = is_updated ? std::nullopt : placement.translate(graph_[id].operands[index].view);
    if (!view) {
      const int32_t copied = logical_copy(source);
      graph_[id].operands[index].node = copied;
      return false;
    }
    graph_.fix_offset(graph_[id].operands[index]);
    graph_[id].operands[index].view = *view;
    return true;
  }

  int32_t logical_copy(int32_t id) {
    if (logical_copies_[id] < 0) {
      const Node& node = graph_[id];
      const Operand whole{id, Operand::kFixedOffset, node.type.dtype, node.memory_view()};
      logical_copies_[id] = copy(whole, node.logical_view().memory_order(), node.origin).node;
    }
    return logical_copies_[id];
  }

  Operand copy(Operand source, const Dims& order, int32_t origin) {
    source.view = source.view.permuted(order);
    Operand copied = graph_.add(copy_chain(source.dtype), {source.dtype, source.view.sizes}, {source}, origin);
    copied.view = copied.view.permuted(inverse(order));
    graph_.schedule.push_back(copied.node);
    return copied;
  }

  Graph& graph_;
  const Target& target_;
  std::vector<int32_t> logical_copies_;
  std::vector<bool> wants_logical_;
};

}  // namespace

void lay_out(Graph& graph, const Target& target) { Layout(graph, target).run(); }

}  // namespace penlight::impl
