#include "plan/passes/passes.h"

namespace penlight::impl {

void multiply_halves(Graph& graph, const HostBackend& backend) {
  using Kind = HostBackend::HalfKernel;
  const std::optional<DType> half = backend.half_dtype();
  if (!half) return;
  std::vector<Kind> kernels(graph.size(), Kind::None);
  for (const int32_t id : graph.schedule) {
    const Node& node = graph[id];
    if ((node.is<Conv>() || node.is<MatMul>()) && !node.is_constant) kernels[id] = backend.half_kernel(node);
  }
  const auto can_give_halves = [&](int32_t id) {
    return kernels[id] != Kind::None && !graph[id].is_output &&
           graph[id].fusion().epilogue.residual == Epilogue::kAbsent;
  };
  const std::vector<int32_t> uses = graph.count_uses();
  std::vector<int32_t> reads_of_halves(graph.size());
  std::vector<bool> gives_halves(graph.size());
  for (auto each = graph.schedule.rbegin(); each != graph.schedule.rend(); ++each) {
    const int32_t id = *each;
    if (kernels[id] == Kind::None) continue;
    Node& node = graph[id];
    const int32_t input = node.operands[0].node;
    gives_halves[id] = can_give_halves(id) && reads_of_halves[id] == uses[id];
    const bool gets_halves = kernels[input] == Kind::Any && uses[input] == 1 && can_give_halves(input);
    if (kernels[id] == Kind::Between && (!gives_halves[id] || !gets_halves)) {
      gives_halves[id] = false;
      continue;
    }
    node.fusion().multiplies_halves = true;
    ++reads_of_halves[input];
  }
  for (const int32_t id : graph.schedule) {
    Node& node = graph[id];
    if (gives_halves[id]) node.type.dtype = *half;
    if (node.multiplies_halves() && gives_halves[node.operands[0].node]) node.operands[0].dtype = *half;
  }
}

}  // namespace penlight::impl
