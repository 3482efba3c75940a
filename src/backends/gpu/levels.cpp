#include "backends/gpu/levels.h"

#include <algorithm>

namespace penlight::impl {

std::vector<int32_t> schedule_in_levels(Graph& graph) {
  constexpr int32_t kLongestMove = 6;
  // A level with so much in it keeps a GPU busy.
  constexpr uint64_t kLevelBytes = uint64_t{8} << 20;

  std::vector<int32_t> levels(graph.size());
  std::vector<int32_t> last_reads(graph.size());
  std::vector<uint64_t> level_bytes = {0};  // The leaves come first.
  for (const int32_t id : graph.schedule) {
    const Node& node = graph[id];
    if (node.is_leaf()) continue;
    int32_t level = std::max(static_cast<int32_t>(level_bytes.size()) - 1 - kLongestMove, 1);
    for (const Operand& operand : node.operands) level = std::max(level, levels[operand.node] + 1);
    // So that it can still be made in place.
    if (node.is_update()) level = std::max(level, last_reads[node.operands[0].node] + 1);
    const uint64_t bytes = node.is_update() ? 0 : node.byte_size();
    while (level < std::ssize(level_bytes) && level_bytes[level] + bytes > kLevelBytes) ++level;
    if (level == std::ssize(level_bytes)) level_bytes.push_back(0);
    level_bytes[level] += bytes;
    levels[id] = level;
    for (const Operand& operand : node.operands) last_reads[operand.node] = std::max(last_reads[operand.node], level);
  }
  std::ranges::stable_sort(graph.schedule, {}, [&](int32_t id) { return levels[id]; });
  return levels;
}

}  // namespace penlight::impl
