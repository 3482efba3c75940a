#include "plan/passes/matcher.h"

#include "plan/passes/matching.h"
#include "plan/passes/placement.h"

namespace penlight::impl {

Operand Matcher::whole(int32_t id) const {
  return {id, Operand::kFixedOffset, graph_[id].type.dtype, graph_[id].logical_view()};
}

void Matcher::fix_offset(Operand& operand) {
  if (operand.offset_parameter != Operand::kFixedOffset)
    guards_.push_back({operand.offset_parameter, operand.view.offset});
  operand.offset_parameter = Operand::kFixedOffset;
}

void Matcher::accept() { graph_.guards.insert(graph_.guards.end(), guards_.begin(), guards_.end()); }

Matcher::Found Matcher::through(Operand outer, Operand inner) {
  const std::optional<View> view = Placement(View::contiguous(inner.view.sizes), inner.view).translate(outer.view);
  if (!view) return std::nullopt;
  fix_offset(outer);
  if (view->offset != 0) fix_offset(inner);
  inner.view = {view->sizes, view->strides, inner.view.offset + view->offset};
  return inner;
}

Matcher::Found Matcher::behind_copies(Found x) {
  while (x && graph_[x->node].is_elementwise(ElementOp::Cast) && graph_[x->node].operands[0].dtype == x->dtype) {
    const Found original = through(*x, graph_[x->node].operands[0]);
    if (!original) break;
    x = original;
  }
  return x;
}

const Node* Matcher::elementwise(Found& x, ElementOp op) {
  x = behind_copies(x);
  return x && graph_[x->node].is_elementwise(op) ? &graph_[x->node] : nullptr;
}

Matcher::Found Matcher::unary(const Found& x, ElementOp op) {
  Found result = x;
  const Node* node = elementwise(result, op);
  return node != nullptr && result ? through(*result, node->operands[0]) : std::nullopt;
}

Matcher::Pair Matcher::binary(const Found& x, ElementOp op) {
  Found result = x;
  const Node* node = elementwise(result, op);
  if (node == nullptr || !result) return {};
  const Pair both = {through(*result, node->operands[0]), through(*result, node->operands[1])};
  return both.first && both.second ? both : Pair();
}

Matcher::Found Matcher::with_number(const Found& x, ElementOp op, double value) {
  const auto [first, second] = binary(x, op);
  return is(second, value) ? first : std::nullopt;
}

Matcher::Found Matcher::reduced(const Found& x, Reduction reduction) {
  const Found results = behind_copies(x);
  const auto* reduce = results ? graph_[results->node].as<Reduce>() : nullptr;
  if (!results || reduce == nullptr || reduce->reduction != reduction || reduce->axes != 1) return std::nullopt;
  const Operand& rows = graph_[results->node].operands[0];
  const int64_t length = rows.view.sizes.back();
  Operand elements = *results;
  if (elements.view.rank() == 0 || elements.view.sizes.back() != length || elements.view.strides.back() != 0)
    return std::nullopt;
  fix_offset(elements);
  for (int64_t& stride : elements.view.strides) stride *= length;
  elements.view.offset *= length;
  elements.view.strides.back() = 1;
  return through(elements, rows);
}

Matcher::Pair Matcher::halves(const Found& x) {
  const Found joined = behind_copies(x);
  if (!joined || joined->view.rank() == 0) return {};
  const Node& node = graph_[joined->node];
  Operand half = *joined;
  const int64_t length = half.view.sizes.back();
  if (!node.is<Concat>() || node.as<Concat>()->axis != node.type.rank() - 1 || node.operands.size() != 2 ||
      node.operands[0].view.sizes != node.operands[1].view.sizes || node.type.sizes.back() != length ||
      half.view.strides.back() != 1 || half.view.offset % length != 0)
    return {};
  fix_offset(half);
  half.view.offset /= 2;
  half.view.sizes.back() /= 2;
  for (int dim = 0; dim < half.view.rank() - 1; ++dim) {
    if (half.view.sizes[dim] > 1 && half.view.strides[dim] % length != 0) return {};
    half.view.strides[dim] /= 2;
  }
  return {through(half, node.operands[0]), through(half, node.operands[1])};
}

bool Matcher::is(const Found& x, double value) {
  std::vector<Guard> guards;
  if (!x || !is_number(graph_, tape_, *x, value, guards)) return false;
  guards_.insert(guards_.end(), guards.begin(), guards.end());
  return true;
}

bool Matcher::same(const Found& a, const Found& b) {
  Found first = behind_copies(a);
  Found second = behind_copies(b);
  if (!first || !second || first->node != second->node || first->view.sizes != second->view.sizes ||
      coalesced(first->view) != coalesced(second->view))
    return false;
  fix_offset(*first);
  fix_offset(*second);
  return true;
}

Operand columns_of(Operand x, int64_t first, int64_t count) {
  x.view.offset += first * x.view.strides.back();
  x.view.sizes.back() = count;
  return x;
}

}  // namespace penlight::impl
