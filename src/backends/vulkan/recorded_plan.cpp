#include "backends/vulkan/recorded_plan.h"

#include <algorithm>
#include <cstring>

namespace penlight::impl::vulkan {

RecordedPlan::RecordedPlan(Graph& graph, const Tape& tape, const Abilities& abilities, Channel& channel)
    : plan(graph, tape, abilities), arguments_(channel.mapped.take(plan.argument_bytes)) {
  guards = plan.guards;
  for (const DevicePlan::Step& step : plan.steps) {
    for (const DevicePlan::Launch& launch : step.launches) {
      const std::vector<uint32_t>& words = launch.dispatch.arguments;
      std::memcpy(arguments_->data() + launch.arguments, words.data(), words.size() * sizeof(uint32_t));
      for (Dispatch::Patch patch : launch.dispatch.patches) {
        const uint32_t base = words[patch.word];
        patch.word += launch.arguments / sizeof(uint32_t);
        patched_.push_back({patch, base, base});
      }
    }
  }
}

size_t RecordedPlan::byte_size() const {
  // About what a driver keeps for a dispatch's descriptors and commands.
  constexpr size_t kLaunchBytes = 2048;
  size_t bytes = 0;
  for (const DevicePlan::Step& step : plan.steps) {
    for (const DevicePlan::Launch& launch : step.launches) bytes += kLaunchBytes + 256 * launch.dispatch.rounds;
  }
  return plan.states.empty() ? bytes : 2 * bytes;
}

size_t RecordedPlan::patch_arguments(const Tape& tape) const {
  size_t bytes = 0;
  for (auto& [patch, base, value] : patched_) {
    const uint32_t now = base + static_cast<uint32_t>(tape.parameters()[patch.parameter] >> patch.shift);
    if (std::exchange(value, now) == now) continue;
    std::memcpy(arguments_->data() + patch.word * sizeof(now), &now, sizeof(now));
    bytes += sizeof(now);
  }
  return bytes;
}

const Recording& RecordedPlan::recording_for(const Bindings& bindings, Device& device, Pipelines& pipelines) const {
  // Two for each of a few sessions.
  constexpr size_t kMostRecordings = 8;
  std::vector<uint64_t> key = bindings.key();
  const auto found = std::ranges::find_if(recordings_, [&](const auto& known) { return known.first == key; });
  if (found != recordings_.end()) {
    recordings_.splice(recordings_.begin(), recordings_, found);
  } else {
    std::erase_if(recordings_, [&](const auto& known) { return known.first.front() != bindings.arena.version; });
    if (recordings_.size() == kMostRecordings) recordings_.pop_back();
    recordings_.emplace_front(std::move(key),
                              Recording(device, pipelines, plan, bindings, Recording::Division::ByWork));
  }
  return recordings_.front().second;
}

}  // namespace penlight::impl::vulkan
