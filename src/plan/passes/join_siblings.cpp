#include <algorithm>
#include <map>
#include <utility>

#include "plan/passes/passes.h"

namespace penlight::impl {
namespace {

class SiblingJoiner {
 public:
  explicit SiblingJoiner(Graph& graph) : graph_(graph), uses_(graph.count_uses()) {}

  void run() {
    for (const int32_t id : graph_.schedule) join_gated(graph_[id]);
    graph_.remove_dead_nodes();

    std::vector<bool> needs_own_memory(graph_.size());
    for (const int32_t id : graph_.schedule) {
      for (const Operand& operand : graph_[id].operands) {
        if (operand.offset_parameter != Operand::kFixedOffset) needs_own_memory[operand.node] = true;
      }
      if (graph_[id].is_update()) needs_own_memory[graph_[id].operands[0].node] = true;
    }
    std::map<int32_t, std::vector<int32_t>> by_input;
    for (const int32_t id : graph_.schedule) {
      if (can_join(graph_[id]) && !needs_own_memory[id]) by_input[graph_[id].operands[0].node].push_back(id);
    }
    std::vector<Place> places(graph_.size());
    for (const auto& [input, parts] : by_input) {
      if (parts.size() > 1) join(parts, places);
    }
    for (const int32_t id : graph_.schedule) {
      for (Operand& operand : graph_[id].operands) {
        if (places[operand.node].node < 0) continue;
        operand.view.offset += places[operand.node].offset;
        operand.node = places[operand.node].node;
      }
    }
    graph_.remove_dead_nodes();
  }

 private:
  struct Place {
    int32_t node = -1;
    int64_t offset = 0;
  };

  // Whether it could run as soon as its input is there.
  bool can_join(const Node& node) const {
    const auto is_leaf = [&](const Operand& operand) {
      return graph_[operand.node].is_leaf() && graph_[operand.node].is_constant;
    };
    return node.is<MatMul>() && node.rounds_input() && !node.is_output && node.logical_view().is_contiguous() &&
           node.fusion().epilogue.residual == Epilogue::kAbsent &&
           std::ranges::all_of(std::span(node.operands).subspan(1), is_leaf);
  }

  void become_siblings(Node& node, std::span<const int32_t> ids, bool is_gated) const {
    std::vector<Node> parts;
    for (const int32_t id : ids) parts.push_back(graph_[id]);
    node.operands.clear();
    for (const Node& part : parts)
      node.operands.insert(node.operands.end(), part.operands.begin(), part.operands.end());
    node.primitive = Siblings{std::make_shared<const std::vector<Node>>(std::move(parts)), is_gated};
  }

  void join_gated(Node& node) const {
    const auto is_part = [&](const Operand& operand) {
      return uses_[operand.node] == 1 && can_join(graph_[operand.node]) && graph_.reads_in_order(operand);
    };
    if (!node.is_elementwise(ElementOp::Mul) || !std::ranges::all_of(node.operands, is_part)) return;
    const std::array ids = {node.operands[0].node, node.operands[1].node};
    if (graph_[ids[0]].operands[0].node == graph_[ids[1]].operands[0].node) become_siblings(node, ids, true);
  }

  // The first becomes them all.
  void join(const std::vector<int32_t>& parts, std::vector<Place>& places) {
    int64_t elements = 0;
    for (const int32_t id : parts) places[id] = {parts[0], std::exchange(elements, elements + graph_[id].numel())};
    Node& first = graph_[parts[0]];
    become_siblings(first, parts, false);
    first.type.sizes = {elements};
    first.logical_strides = first.strides = {1};
  }

  Graph& graph_;
  const std::vector<int32_t> uses_;
};

}  // namespace

void join_siblings(Graph& graph) { SiblingJoiner(graph).run(); }

}  // namespace penlight::impl
