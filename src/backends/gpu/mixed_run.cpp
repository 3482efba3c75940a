#include "backends/gpu/mixed_run.h"

#include <algorithm>
#include <utility>

#include "backends/gpu/regions.h"

namespace penlight::impl {
namespace {

std::vector<Buffer> run_on_accelerator(const Tape& tape, Accelerator& accelerator, PlannedEvaluator& host,
                                       Journal* journal) {
  std::optional<std::vector<Buffer>> outputs = accelerator.run(tape, journal, host.runner.profile);
  if (outputs) return std::move(*outputs);
  // The accelerator knows only that something failed. The CPU says what, and where.
  const Graph graph(tape);
  host.evaluate(tape_of(first_nodes(graph, graph.size()), graph, tape, std::vector<Buffer>(graph.size())), nullptr);
  fail(ErrorCode::Device, "{} reported an index out of range or a division by zero, and the CPU finds none",
       accelerator.name());
}

std::vector<Region> regions_for(const Graph& graph, const Accelerator& accelerator) {
  return split_into_regions(graph, [&](const Node& node) { return accelerator.refusal(graph, node).empty(); });
}

double work_in(const Region& region, const Graph& graph) {
  double work = 0;
  for (const int32_t id : region.members) work += work_of(graph[id]);
  return work;
}

// The refusal of the region's member at that site, or else of its first one that has any.
std::string_view refusal_at(const Site& site, const Region& region, const Graph& graph, const Tape& tape,
                            const Accelerator& accelerator) {
  std::string_view first;
  for (const int32_t id : region.members) {
    const std::string_view refusal = is_computed(graph[id]) ? accelerator.refusal(graph, graph[id]) : "";
    if (refusal.empty()) continue;
    if (tape.site(id).op == site.op && tape.site(id).layer == site.layer) return refusal;
    if (first.empty()) first = refusal;
  }
  return first.empty() ? kTooSmall : first;
}

}  // namespace

std::vector<Buffer> MixedRun::evaluate(const Tape& tape, Journal* journal) const {
  if (accelerator.knows(tape)) return run_on_accelerator(tape, accelerator, host, journal);
  const Graph graph(tape);
  const std::vector<Region> regions = regions_for(graph, accelerator);
  const auto run = [&](const Region& region, const Tape& part) {
    if (region.on_accelerator && (regions.size() == 1 || work_in(region, graph) >= least_work))
      return run_on_accelerator(part, accelerator, host, journal);
    if (fallback_nodes != nullptr)
      *fallback_nodes += std::ranges::count_if(region.members, [&](int32_t id) { return is_computed(graph[id]); });
    return evaluate_on_host(part, host, journal,
                            [&](const Site& site) { return refusal_at(site, region, graph, tape, accelerator); });
  };
  if (regions.size() == 1) return run(regions[0], tape);

  std::vector<Buffer> values(graph.size());
  std::vector<int32_t> unread = graph.count_uses();
  for (const Region& region : regions) {
    std::vector<Buffer> results = run(region, tape_of(region, graph, tape, values));
    for (size_t i = 0; i < results.size(); ++i) values[region.outputs[i]] = std::move(results[i]);
    for (const int32_t id : region.members) {
      for (const Operand& operand : graph[id].operands) {
        if (--unread[operand.node] == 0) values[operand.node] = {};
      }
    }
  }
  std::vector<Buffer> outputs;
  outputs.reserve(graph.outputs.size());
  for (const int32_t id : graph.outputs) outputs.push_back(std::move(values[id]));
  return outputs;
}

double largest_share(const Tape& tape, const Accelerator& accelerator) {
  const Graph graph(tape);
  double largest = 0;
  for (const Region& region : regions_for(graph, accelerator)) {
    if (region.on_accelerator) largest = std::max(largest, work_in(region, graph));
  }
  return largest;
}

bool has_inputs_on_device(const Tape& tape) {
  return std::ranges::any_of(tape.inputs(), [](const Buffer& input) { return input.device_memory() != nullptr; });
}

std::vector<Buffer> evaluate_on_host(const Tape& tape, PlannedEvaluator& host, Journal* journal,
                                     FunctionRef<std::string_view(const Site&)> reason_for) {
  std::optional<Tape> unspent;
  if (has_inputs_on_device(tape)) unspent.emplace(tape).keep_inputs();  // The CPU only gets to read those.
  std::vector<KernelTiming>* profile = host.runner.profile;
  const size_t first = profile != nullptr ? profile->size() : 0;
  std::vector<Buffer> outputs = host.evaluate(unspent ? *unspent : tape, journal);
  for (size_t i = first; profile != nullptr && i < profile->size(); ++i)
    (*profile)[i].fallback_reason = reason_for((*profile)[i].site);
  return outputs;
}

}  // namespace penlight::impl
