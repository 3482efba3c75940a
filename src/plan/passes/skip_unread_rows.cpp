#include <algorithm>

#include "plan/passes/passes.h"

namespace penlight::impl {
namespace {

// How many of its operands have the node's dimension `dim`, if each index of that is computed alone. Otherwise 0.
size_t operands_along(const Node& node, int dim) {
  if (node.is<Elementwise>()) return node.can_fail() ? 0 : node.operands.size();
  if (node.is<Reduce>()) return 1;
  return node.is<MatMul>() && node.type.rank() == 2 && dim == 0 ? 1 : 0;
}

class RowSkipper {
 public:
  explicit RowSkipper(Graph& graph) : graph_(graph), first_read_(graph.size(), INT64_MAX), skipped_(graph.size()) {}

  void run() {
    for (auto id = graph_.schedule.rbegin(); id != graph_.schedule.rend(); ++id) {
      const Node& node = graph_[*id];
      const bool reads_tail = node.is_output ? copies_tail(node) : narrow(*id);
      for (const Operand& operand : node.operands)
        first_read_[operand.node] = std::min(first_read_[operand.node], reads_tail ? operand.view.offset : 0);
    }
    for (const int32_t id : graph_.schedule) {
      for (Operand& operand : graph_[id].operands) {
        if (skipped_[operand.node] == 0) continue;
        graph_.fix_offset(operand);
        operand.view.offset -= skipped_[operand.node];
      }
    }
  }

 private:
  // Any other part may lie elsewhere on each call, and would then need a plan for each.
  bool copies_tail(const Node& node) const {
    if (!node.is_elementwise(ElementOp::Cast)) return false;
    const Operand& source = node.operands[0];
    return source.view.offset + source.view.extent() == graph_[source.node].numel();
  }

  bool narrow(int32_t id) {
    Node& node = graph_[id];
    const Dims& sizes = node.type.sizes;
    const auto dim =
        static_cast<int>(std::ranges::find_if(sizes, [](int64_t size) { return size > 1; }) - sizes.begin());
    if (first_read_[id] == 0 || node.is_constant || dim == sizes.size()) return false;
    const int64_t row = node.numel() / sizes[dim];
    const int64_t rows = first_read_[id] / row;
    const size_t count = operands_along(node, dim);
    if (rows == 0 || rows >= sizes[dim] || count == 0) return false;
    for (Operand& operand : std::span(node.operands).first(count)) {
      if (operand.view.strides[dim] != 0) graph_.fix_offset(operand);
      operand.view.offset += rows * operand.view.strides[dim];
      operand.view.sizes[dim] -= rows;
    }
    node.type.sizes[dim] -= rows;
    node.logical_strides = node.strides = View::contiguous(sizes).strides;
    skipped_[id] = rows * row;
    return true;
  }

  Graph& graph_;
  std::vector<int64_t> first_read_;
  std::vector<int64_t> skipped_;  // In elements.
};

}  // namespace

void skip_unread_rows(Graph& graph) { RowSkipper(graph).run(); }

}  // namespace penlight::impl
