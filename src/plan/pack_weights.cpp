#include <algorithm>
#include <utility>

#include "plan/passes.h"

namespace penlight::impl {
namespace {

// The file's tensor that a constant was made from, or 0.
uint64_t source_of(const Graph& graph, int32_t id) {
  while (!graph[id].operands.empty()) id = graph[id].operands[0].node;
  const auto* input = graph[id].as<Input>();
  return input != nullptr ? input->constant_id : 0;
}

}  // namespace

void pack_weights(Graph& graph, const Backend& backend, FunctionRef<bool(uint64_t, size_t)> grant) {
  for (const int32_t id : std::exchange(graph.schedule, {})) {
    // A node that will be folded gets its weights packed then.
    if (!graph[id].will_fold() && (graph[id].is<Conv>() || graph[id].is<MatMul>() || graph[id].is<Lstm>())) {
      Operand weights = graph[id].operands[1];
      // Weights that are broadcast over a batch are packed once.
      for (int dim = 0; graph[id].is<MatMul>() && dim < weights.view.rank() - 2; ++dim) {
        if (weights.view.strides[dim] == 0) weights.view.sizes[dim] = 1;
      }
      if (std::optional<Pack> pack = backend.packing(graph[id], weights.view)) {
        const std::optional<Pack> larger = backend.larger_packing(graph[id], weights.view);
        const uint64_t source = larger && graph[weights.node].is_constant ? source_of(graph, weights.node) : 0;
        if (source != 0 && grant(source, (larger->size - pack->size) * size_of(weights.dtype))) pack = larger;

        const Operand packed = graph.add(*pack, {weights.dtype, {pack->size}}, {weights}, graph[id].origin);
        graph.schedule.push_back(packed.node);
        graph[id].operands[1] = packed;
        graph[id].weights = {*pack, weights.view.sizes};
      }
    }
    graph.schedule.push_back(id);
  }
}

}  // namespace penlight::impl
