#include "plan/passes/grouped_weights.h"

#include <numeric>

#include "core/scalar.h"

namespace penlight::impl {
namespace {

constexpr int64_t kNibbleCenter = 8;

// Whether it is a constant, or would be but for its integers' staying narrow.
bool is_stored(const Graph& graph, const Operand& operand) {
  const Node& node = graph[operand.node];
  return node.is_constant || (node.widens() && graph[node.operands[0].node].is_constant);
}

}  // namespace

bool is_widened_constant(const Graph& graph, const Operand& operand) {
  return graph[operand.node].widens() && is_stored(graph, operand);
}

GroupedWeights::GroupedWeights(Graph& graph, const Tape& tape, const Operand& weights, int row_dim)
    : graph_(graph), match_(graph, tape), spelled_(graph, weights) {
  const View& view = weights.view;
  if (!spelled_.integers || !graph.reads_whole(weights)) return;
  rows_ = view.sizes[row_dim];
  const int64_t length = view.numel() / rows_;
  if (rows_ > 1 && view.strides[row_dim] != length) return;
  if (!is_stored(graph, spelled_.cast)) {
    find_nibbles(row_dim);
    if (!nibbles_) return;
  }
  group_ = length;
  for (const std::optional<Operand>& each : {spelled_.scale, spelled_.zero_point}) {
    if (!each) continue;
    const View runs = coalesced(each->view);
    if (!is_stored(graph, *each) || runs.strides.back() != 0) return;
    group_ = std::gcd(group_, runs.sizes.back());
  }
  groups_ = length / group_;
  is_found_ =
      (!spelled_.scale || by_group(*spelled_.scale)) && (!spelled_.zero_point || by_group(*spelled_.zero_point));
}

// stack([bytes & 15, bytes >> 4], -1) - 8
void GroupedWeights::find_nibbles(int row_dim) {
  const View& view = spelled_.cast.view;
  Matcher::Found pairs = spelled_.integers;
  if (!pairs || pairs->dtype != DType::UInt8 || !graph_.reads_in_order(*pairs) || view.rank() != 2 ||
      view.sizes[1 - row_dim] % 2 != 0 || !match_.is(spelled_.zero_point, kNibbleCenter))
    return;
  pairs->view = View::contiguous({rows_, view.sizes[1 - row_dim] / 2, 2});
  const auto [low, high] = match_.halves(pairs);
  Matcher::Found bytes = match_.with_number(low, ElementOp::And, 15);
  if (!bytes || !graph_[bytes->node].is_constant ||
      !match_.same(bytes, match_.with_number(high, ElementOp::ShiftRight, 4)))
    return;
  bytes->view = View{bytes->view.sizes.slice(0, 2), bytes->view.strides.slice(0, 2), bytes->view.offset}.permuted(
      {row_dim, 1 - row_dim});
  nibbles_ = bytes;
  spelled_.zero_point.reset();
}

Quantized GroupedWeights::form() const {
  return {.kind = Quantized::Kind::Weights,
          .bits = are_nibbles() ? 4 : 8,
          .center = are_nibbles() ? kNibbleCenter : 0,
          .shift = has_zero_points() ? Quantized::Shift::ZeroPoints : Quantized::Shift::None};
}

Operand GroupedWeights::codes() {
  match_.accept();
  return nibbles_ ? *nibbles_ : graph_.before_widening(spelled_.cast);
}

std::optional<View> GroupedWeights::by_group(const Operand& operand) const {
  const std::optional<View> view = operand.view.reshaped({rows_, groups_, group_});
  return view ? std::optional(View{{rows_, groups_}, view->strides.slice(0, 2), view->offset}) : std::nullopt;
}

Operand GroupedWeights::numbers(const std::optional<Operand>& given, double otherwise) {
  if (!given) {
    Literal literal{0};
    Scalar(otherwise).store(&literal.bits, DType::Float32);
    Operand one = graph_.schedule_new(literal, {DType::Float32, {}}, {}, graph_[spelled_.cast.node].origin);
    one.view = one.view.broadcast_to({rows_, groups_});
    return one;
  }
  Operand operand = *given;
  operand.view = by_group(operand).value_or(View());
  return graph_[operand.node].widens() ? graph_.before_widening(operand) : operand;
}

}  // namespace penlight::impl
