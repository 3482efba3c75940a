#include <algorithm>
#include <utility>

#include "plan/passes/passes.h"
#include "plan/passes/placement.h"

namespace penlight::impl {
namespace {

class Layout {
 public:
  Layout(Graph& graph, const Target& target)
      : graph_(graph),
        target_(target),
        logical_copies_(graph.size(), -1),
        wants_logical_(graph.size()),
        reads_(graph.size()),
        originals_(graph.size(), -1) {}

  void run() {
    for (const int32_t id : graph_.schedule) {
      if (graph_[id].is_output) wants_logical_[id] = true;
      if (graph_[id].is_update()) wants_logical_[graph_[id].operands[0].node] = true;
      for (const Operand& operand : graph_[id].operands) reads_[operand.node].push_back(operand.view);
    }
    for (const int32_t id : std::exchange(graph_.schedule, {})) place(id);
    for (const int32_t id : graph_.schedule) {
      for (Operand& operand : graph_[id].operands) {
        while (operand.node < std::ssize(originals_) && originals_[operand.node] >= 0)
          operand.node = originals_[operand.node];
      }
    }
    for (int32_t& id : graph_.outputs) {
      if (!graph_[id].is_leaf() && Placement(graph_[id]).is_logical()) continue;
      graph_[id].is_output = false;
      id = logical_copy(id);
      graph_[id].is_output = true;
    }
    graph_.remove_dead_nodes();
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
    if (!order && !wants_logical_[id]) order = followed ? order_for_readers(id, *followed) : followed;
    node.strides = order ? View::dense(node.type.sizes, *order).strides : node.logical_strides;
    if (!wants_logical_[id] && moves_nothing(node)) originals_[id] = node.operands[0].node;
    graph_.schedule.push_back(id);
  }

  // A reader that takes several dimensions as one, as after a shuffle of channels or pixels, needs them kept together.
  // Each such group then goes where its innermost member would.
  std::optional<Dims> order_for_readers(int32_t id, const Dims& followed) const {
    const View logical = graph_[id].logical_view();
    const auto unserved = [&](const Dims& order) {
      const Placement placement(logical, View::dense(logical.sizes, order));
      return std::ranges::find_if(reads_[id], [&](const View& read) { return !placement.translate(read); });
    };
    const auto read = unserved(followed);
    if (read == reads_[id].end()) return followed;
    Dims depths = inverse(followed);
    const Dims order = logical.memory_order();
    for (int end = order.size(), first = end - 1; first >= 0; --first) {
      const int64_t span = logical.strides[order[first]] * logical.sizes[order[first]];
      if (first > 0 && std::ranges::count(read->strides, span) == 0) continue;
      int64_t deepest = 0;
      for (int i = first; i < end; ++i) deepest = std::max(deepest, logical.sizes[order[i]] > 1 ? depths[order[i]] : 0);
      for (int i = first; i < end; ++i) depths[order[i]] = deepest * order.size() + i;
      end = first;
    }
    Dims grouped = order;
    std::ranges::sort(grouped, {}, [&](int64_t dim) { return depths[dim]; });
    return unserved(grouped) == reads_[id].end() ? grouped : followed;
  }

  bool moves_nothing(const Node& node) const {
    const auto* chain = node.as<Chain>();
    if (chain == nullptr || chain->ops.size() != 1 || chain->ops[0].op != ElementOp::Cast) return false;
    const Operand& source = node.operands[0];
    return source.dtype == node.type.dtype && source.offset_parameter == Operand::kFixedOffset &&
           graph_.reads_whole(source) && source.view.is_dense_in(node.memory_view().memory_order());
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
  std::vector<std::vector<View>> reads_;
  std::vector<int32_t> originals_;  // Of a copy that lies just as its source does.
};

}  // namespace

void lay_out(Graph& graph, const Target& target) { Layout(graph, target).run(); }

}  // namespace penlight::impl
