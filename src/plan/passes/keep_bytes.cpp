#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <tuple>
#include <utility>

#include "plan/passes/matcher.h"
#include "plan/passes/matching.h"
#include "plan/passes/passes.h"

// A file spells out all that lies between two quantized layers as float arithmetic with fixed numbers. There are only
// 256 values to go in, so trying them all tells what that arithmetic comes to.

namespace penlight::impl {
namespace {

float least_of(DType byte) { return byte == DType::Int8 ? -128 : 0; }

std::optional<float> float_literal(const Graph& graph, const Operand& operand) {
  const Node* node = &graph[operand.node];
  while (node->is_elementwise(ElementOp::Cast) && node->operands[0].dtype == node->type.dtype)
    node = &graph[node->operands[0].node];
  if (!node->is<Literal>() || node->type.dtype != DType::Float32) return std::nullopt;
  float value = 0;
  std::memcpy(&value, &node->as<Literal>()->bits, sizeof(value));
  return std::isnan(value) ? std::nullopt : std::optional(value);
}

// Elementwise ops with fixed numbers, none of which ever turns an order around.
struct Formula {
  struct Step {
    ElementOp op;
    float number;
  };

  // Follows `source` back through as many as there are.
  void extend(const Graph& graph, Matcher& match) {
    constexpr size_t kMostSteps = 32;
    while (steps.size() < kMostSteps) {
      source = match.behind_copies(source).value_or(source);
      const Node& node = graph[source.node];
      if (!node.is<Elementwise>() || node.type.dtype != DType::Float32) return;
      const ElementOp op = node.as<Elementwise>()->op;
      const std::optional<float> number = op == ElementOp::Round      ? 0
                                          : node.operands.size() == 2 ? float_literal(graph, node.operands[1])
                                                                      : std::nullopt;
      const bool is_bound = op == ElementOp::Max || op == ElementOp::Min;
      const bool is_shift = op == ElementOp::Add || op == ElementOp::Sub || op == ElementOp::Round;
      if (!number || !(is_bound || (std::isfinite(*number) && (is_shift || (op == ElementOp::Mul && *number > 0)))))
        return;
      const Matcher::Found inner = match.through(source, node.operands[0]);
      if (!inner) return;
      steps.push_back({op, *number});
      source = *inner;
    }
  }

  float of(float x) const {
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      switch (step->op) {
        case ElementOp::Add: x += step->number; break;
        case ElementOp::Sub: x -= step->number; break;
        case ElementOp::Mul: x *= step->number; break;
        case ElementOp::Max: x = std::max(x, step->number); break;
        case ElementOp::Min: x = std::min(x, step->number); break;
        default: x = std::nearbyint(x);
      }
    }
    return x;
  }

  Operand source;
  std::vector<Step> steps = {};  // From the last to the first.
};

bool quantizes(const Node& node) {
  return node.is_elementwise(ElementOp::Cast) && is_byte(node.type.dtype) && node.operands[0].dtype == DType::Float32 &&
         !node.is_constant && node.numel() > 1;
}

class ByteKeeper {
 public:
  ByteKeeper(Graph& graph, const Tape& tape, int32_t id)
      : graph_(graph), match_(graph, tape), dtype_(graph[id].type.dtype), origin_(graph[id].origin) {}

  // The formula's result as integers, if that takes no float.
  std::optional<Operand> bytes_of(Formula formula, int depth = 0) {
    constexpr int kDeepest = 4;
    formula.extend(graph_, match_);
    const Node node = graph_[formula.source.node];
    if (const std::optional<float> value = float_literal(graph_, formula.source))
      return byte_literal(formula.of(*value), formula.source.view.sizes);
    if (node.widens_integers()) return clamped(formula, node);
    const bool is_maximum = node.is<Pool>() && node.as<Pool>()->kind == Pool::Kind::Max &&
                            node.as<Pool>()->window[0].dilation == 1 && node.as<Pool>()->window[1].dilation == 1;
    if (depth == kDeepest || !(is_maximum || node.is<Concat>())) return std::nullopt;
    std::vector<Operand> parts;
    for (const Operand& part : node.operands) {
      const std::optional<Operand> bytes = bytes_of({part, formula.steps}, depth + 1);
      if (!bytes) return std::nullopt;
      parts.push_back(*bytes);
    }
    formula.source.node = graph_.schedule_new(node.primitive, {dtype_, node.type.sizes}, parts, node.origin).node;
    formula.source.dtype = dtype_;
    return formula.source;
  }

  void accept() { match_.accept(); }

 private:
  std::optional<Operand> byte_literal(float value, const Dims& sizes) {
    if (value < least_of(dtype_) || value > least_of(dtype_) + 255) return std::nullopt;
    Literal literal{0};
    const auto byte = static_cast<uint8_t>(static_cast<int32_t>(value));
    std::memcpy(&literal.bits, &byte, sizeof(byte));
    Operand number = graph_.schedule_new(literal, {dtype_, {}}, {}, origin_);
    number.view = number.view.broadcast_to(sizes);
    return number;
  }

  std::optional<Operand> clamped(const Formula& formula, const Node& widening) {
    const float least = least_of(dtype_);
    const float lower = formula.of(least);
    const float upper = formula.of(least + 255);
    Matcher::Found bytes = match_.through(formula.source, widening.operands[0]);
    if (!bytes || bytes->dtype != dtype_ || !(lower <= upper)) return std::nullopt;
    for (int level = 0; level <= 255; ++level) {
      const float x = least + static_cast<float>(level);
      if (formula.of(x) != std::clamp(x, lower, upper)) return std::nullopt;
    }
    // In the order in which the integers lie, as the layer that gives them can then do it.
    const Dims order = bytes->view.memory_order();
    bytes->view = bytes->view.permuted(order);
    for (const auto& [op, bound, idle] :
         {std::tuple{ElementOp::Max, lower, least}, {ElementOp::Min, upper, least + 255}}) {
      const std::optional<Operand> number = byte_literal(bound, bytes->view.sizes);
      if (!number || bound != std::floor(bound)) return std::nullopt;
      if (bound != idle)
        bytes = graph_.schedule_new(Elementwise{op}, {dtype_, bytes->view.sizes}, {*bytes, *number}, origin_);
    }
    bytes->view = bytes->view.permuted(inverse(order));
    return bytes;
  }

  Graph& graph_;
  Matcher match_;
  DType dtype_;
  int32_t origin_;
};

class RequantizeMatcher {
 public:
  RequantizeMatcher(Graph& graph, const Tape& tape) : graph_(graph), match_(graph, tape) {}

  void fuse(int32_t id) {
    Formula formula{graph_[id].operands[0]};
    formula.extend(graph_, match_);
    const float least = least_of(graph_[id].type.dtype);
    const float lowest = formula.of(-std::numeric_limits<float>::infinity());
    const float highest = formula.of(std::numeric_limits<float>::infinity());
    steps_ = formula.steps;
    const float shift = take(ElementOp::Add).value_or(0);
    const bool fits = least <= lowest && lowest <= highest && highest <= least + 255;
    if (!take(ElementOp::Round) || shift != std::floor(shift) || std::abs(shift) > 255 || !fits) return;
    // Bounds may be applied last, to what is rounded, wherever they stood.
    result_.shift = static_cast<int32_t>(shift);
    result_.lower = lowest - shift;
    result_.upper = highest - shift;
    skip_bounds();
    result_.factor = take(ElementOp::Mul).value_or(1);
    skip_bounds();
    const Matcher::Pair terms = steps_.empty() ? match_.binary(formula.source, ElementOp::Add) : Matcher::Pair();
    const bool is_sum = terms.first && terms.second && add_bytes(*terms.first) && add_bytes(*terms.second);
    if (!is_sum) {
      operands_.clear();
      if (!add_term(formula.source)) return;
    }
    match_.accept();
    graph_[id].primitive = result_;
    graph_[id].operands = std::move(operands_);
  }

 private:
  std::optional<float> take(ElementOp op) {
    if (steps_.empty() || steps_.front().op != op) return std::nullopt;
    const float number = steps_.front().number;
    steps_.erase(steps_.begin());
    return number;
  }

  void skip_bounds() {
    while (take(ElementOp::Max) || take(ElementOp::Min)) {
    }
  }

  bool add_bytes(const Operand& term) {
    Formula formula{term};
    formula.extend(graph_, match_);
    steps_ = formula.steps;
    const bool is_added = add_term(formula.source) && is_byte(operands_.back().dtype);
    steps_.clear();
    return is_added;
  }

  bool add_term(const Operand& source) {
    result_.scales[operands_.size()] = take(ElementOp::Mul).value_or(1);
    result_.zero_points[operands_.size()] = take(ElementOp::Sub).value_or(0);
    const Node& node = graph_[source.node];
    const Matcher::Found read = node.widens_integers() ? match_.through(source, node.operands[0]) : source;
    // What ends in other arithmetic is better off in one chain with it.
    const bool ends_chain = !node.widens_integers() && node.is<Elementwise>();
    if (!read || !steps_.empty() || read->view.is_broadcast() || ends_chain) return false;
    operands_.push_back(*read);
    return true;
  }

  Graph& graph_;
  Matcher match_;
  std::vector<Formula::Step> steps_;
  Requantize result_;
  std::vector<Operand> operands_;
};

}  // namespace

void keep_bytes(Graph& graph, const Tape& tape) {
  if (std::ranges::none_of(graph.schedule, [&](int32_t id) { return quantizes(graph[id]); })) return;
  for (const int32_t id : std::exchange(graph.schedule, {})) {
    if (quantizes(graph[id])) {
      ByteKeeper keeper(graph, tape, id);
      if (const std::optional<Operand> bytes = keeper.bytes_of({graph[id].operands[0]})) {
        keeper.accept();
        graph[id].operands[0] = *bytes;
      }
    }
    graph.schedule.push_back(id);
  }
  skip_copies(graph);
}

void fuse_requantizing(Graph& graph, const Tape& tape) {
  for (const int32_t id : graph.schedule) {
    if (quantizes(graph[id])) RequantizeMatcher(graph, tape).fuse(id);
  }
  graph.remove_dead_nodes();
}

}  // namespace penlight::impl
