#pragma once

#include <list>

#include "backends/vulkan/recording.h"

namespace penlight::impl::vulkan {

/// A plan with what it keeps on the device between runs. Whoever runs it holds the channel's mutex.
class RecordedPlan final : public CachedPlan {
 public:
  RecordedPlan(Graph& graph, const Tape& tape, const Abilities& abilities, Channel& channel);

  size_t byte_size() const override;
  bool suits(const Tape& tape) const override { return plan.suits(tape); }

  const Range& arguments() const { return *arguments_; }
  /// Writes the arguments that follow the tape's parameters, where those have changed, and returns their size.
  size_t patch_arguments(const Tape& tape) const;
  /// It is recorded if none of the last few runs had these bindings.
  const Recording& recording_for(const Bindings& bindings, Device& device, Pipelines& pipelines) const;

  const DevicePlan plan;

 private:
  struct PatchedWord {
    Dispatch::Patch patch;  // Its word is among all the arguments.
    uint32_t base;
    uint32_t value;
  };

  std::shared_ptr<Range> arguments_;
  mutable std::vector<PatchedWord> patched_;
  mutable std::list<std::pair<std::vector<uint64_t>, Recording>> recordings_;  // The latest first.
};

}  // namespace penlight::impl::vulkan
