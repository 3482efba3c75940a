#include <utility>

#include "plan/passes/matcher.h"
#include "plan/passes/matching.h"
#include "plan/passes/passes.h"

namespace penlight::impl {
namespace {

// One thread, or one group of a GPU's, takes a whole row.
constexpr int64_t kLongestRow = 1 << 16;

// Each function matches from the last node of its formula, and replaces that node.
class RowFuser {
 public:
  RowFuser(Graph& graph, const Tape& tape, int32_t id) : graph_(graph), match_(graph, tape), id_(id) {}

  // x * (1 / root) or x / root, where root = sqrt(sum(x * x) / n + epsilon).
  bool rms_norm() {
    auto [x, root] = match_.binary(match_.whole(id_), ElementOp::Div);
    if (!x) {
      Found factor;
      std::tie(x, factor) = match_.binary(match_.whole(id_), ElementOp::Mul);
      if (x && x->view.strides.back() == 0) std::swap(x, factor);
      const auto [one, divisor] = match_.binary(factor, ElementOp::Div);
      root = match_.is(one, 1) ? divisor : std::nullopt;
    }
    const auto [mean, epsilon] = match_.binary(match_.unary(root, ElementOp::Sqrt), ElementOp::Add);
    const Found sum = match_.with_number(mean, ElementOp::Div, static_cast<double>(length()));
    const auto [first, second] = match_.binary(match_.reduced(sum, Reduction::Sum), ElementOp::Mul);
    if (!x || !epsilon || !varies_only_along(epsilon->view, -1) || !match_.same(x, first) || !match_.same(x, second))
      return false;
    return replace(RmsNorm{}, {*x, as_number(*epsilon)});
  }

  bool weighted_norm(const std::vector<int32_t>& uses) {
    const Node& node = graph_[id_];
    for (int i = 0; i < 2 && node.is_elementwise(ElementOp::Mul); ++i) {
      const Node& norm = graph_[node.operands[i].node];
      Operand weights = node.operands[1 - i];
      if (!norm.is<RmsNorm>() || norm.operands.size() > 2 || uses[node.operands[i].node] != 1 ||
          !graph_.reads_in_order(node.operands[i]) || norm.type.sizes != node.type.sizes ||
          !varies_only_along(weights.view, node.type.rank() - 1))
        continue;
      weights.view = {{length()}, {weights.view.strides.back()}, weights.view.offset};
      return replace(RmsNorm{}, {norm.operands[0], norm.operands[1], weights});
    }
    return false;
  }

  // x * cos + cat(-second half, first half) * sin
  bool rotation_of_halves() {
    const auto [straight, crossed] = match_.binary(match_.whole(id_), ElementOp::Add);
    auto [x, cosines] = match_.binary(straight, ElementOp::Mul);
    const auto [swapped, sines] = match_.binary(crossed, ElementOp::Mul);
    const auto [negated, first] = match_.halves(swapped);
    const Found second = match_.unary(negated, ElementOp::Neg);
    if (!x || !cosines || !sines || !second) return false;
    match_.fix_offset(*x);
    const int64_t half = length() / 2;
    if (!match_.same(first, columns_of(*x, 0, half)) || !match_.same(second, columns_of(*x, half, half))) return false;
    return replace(Rotary{false}, {*x, *cosines, *sines});
  }

  // stack(real * cos - imaginary * sin, real * sin + imaginary * cos)
  bool rotation_of_neighbours() {
    if (length() != 2 || graph_[id_].type.rank() < 2) return false;
    const auto [first, second] = match_.halves(match_.whole(id_));
    const auto [first_left, first_right] = match_.binary(without_last(first), ElementOp::Sub);
    const auto [second_left, second_right] = match_.binary(without_last(second), ElementOp::Add);
    const auto [real, cosines] = match_.binary(first_left, ElementOp::Mul);
    const auto [imaginary, sines] = match_.binary(first_right, ElementOp::Mul);
    Found x = match_.behind_copies(real);
    if (!x || !cosines || !sines || x->view.strides.back() != 2 || !is_product(second_left, real, sines) ||
        !is_product(second_right, imaginary, cosines))
      return false;
    match_.fix_offset(*x);
    x->view = {concat(x->view.sizes, {2}), concat(x->view.strides, {1}), x->view.offset};
    if (!match_.same(imaginary, without_last(columns_of(*x, 1, 1)))) return false;
    return replace(Rotary{true}, {*x, *cosines, *sines});
  }

  // x * sigmoid(x), which a product can then apply to its own results.
  bool silu() {
    const auto [x, gate] = match_.binary(match_.whole(id_), ElementOp::Mul);
    return x && match_.same(x, match_.unary(gate, ElementOp::Sigmoid)) && replace(Elementwise{ElementOp::Silu}, {*x});
  }

 private:
  using Found = Matcher::Found;

  int64_t length() const { return graph_[id_].type.sizes.back(); }

  static Found without_last(Found x) {
    if (!x) return x;
    x->view.sizes.pop_back();
    x->view.strides.pop_back();
    return x;
  }

  bool is_product(const Found& product, const Found& a, const Found& b) {
    const auto [first, second] = match_.binary(product, ElementOp::Mul);
    return match_.same(first, a) && match_.same(second, b);
  }

  bool replace(Primitive primitive, std::vector<Operand> operands) {
    match_.accept();
    graph_[id_].primitive = std::move(primitive);
    graph_[id_].operands = std::move(operands);
    return true;
  }

  Graph& graph_;
  Matcher match_;
  int32_t id_;
};

}  // namespace

void fuse_decoder_rows(Graph& graph, const Tape& tape) {
  const std::vector<int32_t> uses = graph.count_uses();
  for (const int32_t id : graph.schedule) {
    const Node& node = graph[id];
    if (node.type.dtype != DType::Float32 || node.is_constant || node.type.rank() == 0 || node.type.sizes.back() < 2 ||
        node.type.sizes.back() > kLongestRow)
      continue;
    const auto fuser = [&] { return RowFuser(graph, tape, id); };
    if (node.is_elementwise(ElementOp::Mul) || node.is_elementwise(ElementOp::Div)) {
      if (!fuser().weighted_norm(uses) && !fuser().rms_norm()) fuser().silu();
    } else if (node.is_elementwise(ElementOp::Add)) {
      fuser().rotation_of_halves();
    } else if (node.is<Concat>()) {
      fuser().rotation_of_neighbours();
    }
  }
  graph.remove_dead_nodes();
}

}  // namespace penlight::impl
