#include "backends/gpu/regions.h"

#include <algorithm>

namespace penlight::impl {
namespace {

constexpr int kNoPhase = -1;

// Regions by phase, of which the odd ones are on the accelerator. Some may be empty.
std::vector<Region> gather(const Graph& graph, const std::vector<int>& phases) {
  std::vector<bool> leaves_its_phase(graph.size());
  for (const int32_t id : graph.outputs) leaves_its_phase[id] = true;
  for (const int32_t id : graph.schedule) {
    for (const Operand& operand : graph[id].operands) {
      if (phases[operand.node] != phases[id]) leaves_its_phase[operand.node] = true;
    }
  }
  std::vector<Region> regions;
  for (const int32_t id : graph.schedule) {
    if (phases[id] == kNoPhase) continue;
    if (std::ssize(regions) <= phases[id]) regions.resize(phases[id] + 1);
    Region& region = regions[phases[id]];
    region.on_accelerator = phases[id] % 2 == 1;
    region.members.push_back(id);
    if (leaves_its_phase[id]) region.outputs.push_back(id);
  }
  return regions;
}

// The members, and all that they read up to the outputs of earlier regions.
std::vector<bool> nodes_needed(const Region& region, const Graph& graph, std::span<const Buffer> values) {
  std::vector<bool> needed(graph.size());
  for (const int32_t id : region.members) needed[id] = true;
  for (int32_t id = region.members.back(); id >= 0; --id) {
    if (!needed[id] || values[id]) continue;
    for (const Operand& operand : graph[id].operands) needed[operand.node] = true;
  }
  return needed;
}

}  // namespace

std::vector<Region> split_into_regions(const Graph& graph, FunctionRef<bool(const Node&)> suits_accelerator) {
  // Each node runs in the earliest phase of its kind that comes no sooner than its operands'.
  std::vector<int> phases(graph.size(), kNoPhase);
  bool starts_on_host = false;
  bool uses_accelerator = false;
  for (const int32_t id : graph.schedule) {
    if (!is_computed(graph[id])) continue;
    int& phase = phases[id] = 0;
    for (const Operand& operand : graph[id].operands) phase = std::max(phase, phases[operand.node]);
    if ((phase % 2 == 1) != suits_accelerator(graph[id])) ++phase;
    (phase == 0 ? starts_on_host : uses_accelerator) = true;
  }
  // A leaf that is an output is only copied, which is not worth a region of its own.
  for (const int32_t id : graph.outputs) {
    if (phases[id] == kNoPhase) phases[id] = uses_accelerator && !starts_on_host ? 1 : 0;
  }
  std::vector<Region> regions = gather(graph, phases);
  std::erase_if(regions, [](const Region& region) { return region.members.empty(); });
  return regions;
}

Region first_nodes(const Graph& graph, size_t count) {
  std::vector<int> phases(graph.size(), kNoPhase);
  size_t seen = 0;
  for (const int32_t id : graph.schedule) {
    if (is_computed(graph[id])) phases[id] = seen++ < count ? 0 : 1;
  }
  return gather(graph, phases).front();
}

Tape tape_of(const Region& region, const Graph& graph, const Tape& whole, std::span<const Buffer> values) {
  const std::vector<bool> needed = nodes_needed(region, graph, values);
  Tape tape;
  std::vector<int32_t> written(graph.size());
  for (const int32_t id : graph.schedule) {
    if (!needed[id]) continue;
    const Node& node = graph[id];
    if (const auto* input = node.as<Input>()) {
      written[id] = tape.add_input({input->constant_id, 0}, node.type, whole.inputs()[node.as<Input>()->index]);
    } else if (const auto* parameter = node.as<Parameter>()) {
      const Parameter renumbered{tape.add_parameter(whole.parameters()[parameter->index])};
      written[id] = tape.add_node(PrimitiveBytes::of(renumbered), node.type, 0, whole.site(id));
    } else if (values[id] && !node.is_leaf()) {
      written[id] = tape.add_input({0, 0}, node.type, values[id]);
    } else {
      written[id] = tape.add_node(bytes_of(node.primitive), node.type, node.operands.size(), whole.site(id));
      for (const Operand& operand : node.operands) tape.add_operand(written[operand.node], operand.view);
    }
  }
  std::vector<int32_t> outputs;
  outputs.reserve(region.outputs.size());
  for (const int32_t id : region.outputs) outputs.push_back(written[id]);
  tape.finish(outputs);
  for (const int32_t id : region.outputs) {
    if (std::ranges::binary_search(whole.kept_outputs(), id)) tape.keep_on_device(written[id]);
  }
  return tape;
}

}  // namespace penlight::impl
