#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "plan/host_backend.h"
#include "plan/plan_cache.h"

namespace penlight::impl {

/// How to compute every tape that has one key and meets the guards. It never changes, and refers to nothing of a call.
struct Plan final : CachedPlan {
  /// Where a node's value lies.
  struct Place {
    /// `index` counts bytes in the arena and in what is kept, and entries of the tape's or the plan's list anywhere
    /// else.
    enum class Area : uint8_t { Arena, Kept, Output, Input, Parameter, Literal, Constant };
    Area area = Area::Arena;
    size_t index = 0;
  };
  struct Source {
    Place place;
    int32_t offset_parameter;
    int64_t offset;  // In elements, unless a parameter has it.
    size_t element_size;
  };
  struct Launch {
    Kernel kernel;
    std::vector<Source> sources;
    Place result;
    size_t scratch;  // In the arena.
    int32_t origin;
    std::string description;
    /// Of an update in an Input's memory: what goes into a journal, if the call keeps one.
    enum class Saving : uint8_t { Nothing, Changes, Whole } saving = Saving::Nothing;
    bool is_steady = false;
  };
  struct Output {
    /// An Output, or an Input that was updated in place.
    Place place;
    uint64_t bytes;
    int32_t origin;
  };

  /// Places a graph that has been laid out in memory, and compiles its kernels.
  Plan(const Graph& graph, const HostBackend& backend);

  size_t byte_size() const override;

  std::vector<Launch> launches;
  std::vector<Output> outputs;
  std::vector<uint64_t> literals;
  std::vector<std::shared_ptr<const Buffer>> constants;
  size_t arena_bytes = 0;
  /// What the steady launches depend on, and the room for those of their results that other launches read.
  std::vector<int32_t> steady_inputs;
  std::vector<int32_t> steady_parameters;
  size_t kept_bytes = 0;
  /// No other plan has had it.
  uint64_t serial;
  /// The node with the largest result, which stands for the arena if there is no room for it.
  int32_t largest_origin = 0;
};

}  // namespace penlight::impl
