#include "plan/host_backend.h"

#include <algorithm>

#include "core/allowance.h"
#include "core/platform/input_file.h"
#include "core/selection.h"
#include "plan/passes/passes.h"
#include "plan/plan.h"

namespace penlight::impl {
namespace {

// Kernels make tables for their sizes, so this comes first. It also bounds the time of a kernel that walks an expanded
// operand on one thread, which nothing could cancel.
void refuse_what_cannot_fit(const Graph& graph, const Tape& tape, bool only_convolutions) {
  for (const int32_t id : graph.schedule) {
    const Node& node = graph[id];
    if (node.is_leaf() || (only_convolutions && !node.is<Conv>())) continue;
    uint64_t bytes = node.byte_size();
    for (const Operand& operand : node.operands) {
      const View& view = operand.view;
      if (node.is<Gather>() || node.is<Attention>() || !view.may_overlap()) continue;
      const int first = node.is<MatMul>() || node.is<Strips>() ? std::max(view.rank() - 2, 0) : 0;
      bytes = std::max<uint64_t>(bytes, numel(view.sizes.slice(first, view.rank())));
    }
    try {
      if (bytes > memory_limit()) require_room(bytes);
    } catch (const Error& error) {
      throw located(error, tape.site(node.origin));
    }
  }
}

}  // namespace

void KernelCall::release(int operand, size_t first, size_t end) const {
  if (sources[operand].is_mapped && first < end) release_mapped_pages({in(operand) + first, end - first});
}

void HostBackend::arrange_weights(Graph& graph, WeightAdvice& advice) const {
  if constexpr (is_selected("halves")) multiply_halves(graph, *this);
  pack_weights(graph, *this, advice);
}

std::shared_ptr<const CachedPlan> HostBackend::compile(Graph& graph, const Tape& tape) const {
  refuse_what_cannot_fit(graph, tape, true);  // Their tables are made to try them in strips.
  if constexpr (is_selected("add_resizing") || is_selected("add_padding")) join_resampling(graph);
  join_strips(graph, *this);
  refuse_what_cannot_fit(graph, tape, false);
  return std::make_shared<Plan>(graph, *this);
}

}  // namespace penlight::impl
