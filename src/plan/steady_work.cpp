#include "plan/steady_work.h"

#include <algorithm>

namespace penlight::impl {

SteadyWork::SteadyWork(const Graph& graph) : is_steady_(graph.size()), is_kept_(graph.size()) {
  std::vector<uint8_t> varies(graph.size());
  for (const int32_t id : graph.schedule) {
    if (graph[id].is_update()) varies[graph[id].operands[0].node] = 1;
  }
  for (const int32_t id : graph.schedule) {
    const Node& node = graph[id];
    const auto* input = node.as<Input>();
    const auto any_operand = [&](const std::vector<uint8_t>& flags) {
      return std::ranges::any_of(node.operands, [&](const Operand& operand) { return flags[operand.node] != 0; });
    };
    const bool is_steady_input = input != nullptr && input->is_steady != 0;
    if (node.is_output || any_operand(varies) || (input != nullptr && !is_steady_input && !node.is_constant))
      varies[id] = 1;
    is_steady_[id] = varies[id] == 0 && (is_steady_input || any_operand(is_steady_)) ? 1 : 0;
    for (const Operand& operand : node.operands) {
      if (!has(id) && has(operand.node) && !graph[operand.node].is_leaf()) is_kept_[operand.node] = 1;
    }
  }
  find_sources(graph);
}

void SteadyWork::find_sources(const Graph& graph) {
  std::vector<uint8_t> is_needed = is_kept_;
  for (auto id = graph.schedule.rbegin(); id != graph.schedule.rend(); ++id) {
    const Node& node = graph[*id];
    if (is_needed[*id] == 0) continue;
    if (node.is<Input>() && has(*id)) inputs.push_back(node.as<Input>()->index);
    if (node.is<Parameter>()) parameters.push_back(static_cast<int32_t>(node.as<Parameter>()->index));
    for (const Operand& operand : node.operands) {
      is_needed[operand.node] = 1;
      if (operand.offset_parameter != Operand::kFixedOffset) parameters.push_back(operand.offset_parameter);
    }
  }
}

}  // namespace penlight::impl
