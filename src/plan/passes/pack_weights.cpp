#include <algorithm>
#include <utility>

#include "plan/passes/matching.h"
#include "plan/passes/passes.h"

namespace penlight::impl {
namespace {

// The file's tensor that a constant was made from, or 0.
uint64_t source_of(const Graph& graph, int32_t id) {
  while (!graph[id].operands.empty()) id = graph[id].operands[0].node;
  const auto* input = graph[id].as<Input>();
  return input != nullptr ? input->constant_id : 0;
}

// A loop reads the same weights many times, and those that are not constant are packed on each call.
struct Packed {
  Operand weights;
  Pack form;
  Operand packed;

  // An offset that is a parameter may differ on another call.
  bool serves(const Operand& other, const Pack& other_form) const {
    return weights.node == other.node && weights.view == other.view &&
           weights.offset_parameter == other.offset_parameter && form.form == other_form.form &&
           form.groups == other_form.groups && form.dtype == other_form.dtype && form.run == other_form.run &&
           form.source.rounding == other_form.source.rounding;
  }
};

WeightAdvice::Range codes_of(const Graph& graph, const Node& node, WeightAdvice& advice) {
  const Operand& weights = node.operands[1];
  const Node& source = graph[weights.node];
  const int64_t bits = node.quantized().bits;
  if (size_of(weights.dtype) > 1 || node.is_int8()) return {};
  if (bits == 8 && source.is<Input>() && source.is_constant) return advice.range_of(source);
  return weights.dtype == DType::Int8 ? WeightAdvice::Range{-128, 127} : WeightAdvice::Range{0, (1 << bits) - 1};
}

void pack(Graph& graph, int32_t id, const HostBackend& backend, WeightAdvice& advice, std::vector<Packed>& recent) {
  Operand weights = graph[id].operands[1];
  // Weights that are broadcast over a batch are packed once.
  for (int dim = 0; graph[id].is<MatMul>() && dim < weights.view.rank() - 2; ++dim) {
    if (weights.view.strides[dim] == 0) weights.view.sizes[dim] = 1;
  }
  std::optional<Pack> form = backend.packing(graph[id], weights.view, codes_of(graph, graph[id], advice));
  if (!form) return;
  const std::optional<Pack> larger = backend.larger_packing(graph[id], weights.view);
  const uint64_t source = larger && graph[weights.node].is_constant ? source_of(graph, weights.node) : 0;
  if (source != 0 && advice.grant(source, (larger->size - form->size) * size_of(weights.dtype))) form = larger;

  const Quantized how = graph[id].quantized();
  const size_t sources = how.kind != Quantized::Kind::Weights ? 1 : how.shift == Quantized::Shift::None ? 2 : 3;
  const auto found =
      std::ranges::find_if(recent, [&](const Packed& each) { return sources == 1 && each.serves(weights, *form); });
  Operand packed;
  if (found != recent.end()) {
    packed = found->packed;
  } else {
    std::vector<Operand> operands(graph[id].operands.begin() + 1,
                                  graph[id].operands.begin() + 1 + static_cast<ptrdiff_t>(sources));
    operands[0] = weights;
    packed = graph.schedule_new(*form, {static_cast<DType>(form->dtype), {form->size}}, std::move(operands),
                                graph[id].origin);
    // Only a few are remembered, since each takes memory until its last use.
    constexpr size_t kRemembered = 4;
    if (recent.size() == kRemembered) recent.pop_back();
    if (sources == 1) recent.insert(recent.begin(), {weights, *form, packed});
  }
  // Scales and shifts keep their places, which the epilogue counts on.
  std::fill_n(graph[id].operands.begin() + 1, sources, packed);
  graph[id].fusion().weights = {*form, weights.view.sizes};
}

// Products that round the same input in the same way share the result.
class InputRounder {
 public:
  InputRounder(Graph& graph, const HostBackend& backend) : graph_(graph), backend_(backend) {}

  void round_for(int32_t id) {
    const Quantized::Rounding rounding = graph_[id].quantized().rounding;
    const Operand input = graph_[id].operands[0];
    const bool is_same = rounding == rounding_ && input.node == input_.node && input.view == input_.view &&
                         input.offset_parameter == input_.offset_parameter;
    if (!is_same) {
      const Dims sizes = {input.view.sizes[0], backend_.rounded_row_bytes(input.view.sizes[1])};
      rounded_ = graph_.schedule_new(
          RoundInput{rounding}, {DType::UInt8, sizes},
          rounding == Quantized::Rounding::Given ? int8_rows(graph_, input) : std::vector{input}, graph_[id].origin);
      graph_[rounded_.node].is_constant = false;
      rounding_ = rounding;
      input_ = input;
    }
    graph_[id].operands[0] = rounded_;
  }

 private:
  Graph& graph_;
  const HostBackend& backend_;
  Quantized::Rounding rounding_ = Quantized::Rounding::None;
  Operand input_;
  Operand rounded_;
};

}  // namespace

void pack_weights(Graph& graph, const HostBackend& backend, WeightAdvice& advice) {
  std::vector<Packed> recent;
  InputRounder rounder(graph, backend);
  for (const int32_t id : std::exchange(graph.schedule, {})) {
    const Node& node = graph[id];
    // A node that will be folded gets its weights packed then.
    if (!node.will_fold() && node.has_weights()) {
      pack(graph, id, backend, advice, recent);
      if (graph[id].is<MatMul>() && graph[id].rounds_input()) rounder.round_for(id);
    }
    graph.schedule.push_back(id);
  }
  graph.remove_dead_nodes();
}

}  // namespace penlight::impl
