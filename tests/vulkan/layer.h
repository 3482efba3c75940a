#pragma once

#include <cstddef>
#include <cstdint>

namespace penlight::test {

/// What the test layer makes of the driver below it, and what it has seen. Where PENLIGHT_TEST_LIMITS is "minimum", it
/// also hides every optional feature, and lowers the limits to the least that Vulkan 1.1 allows. Where it is
/// "discrete", the device poses as a large GPU with memory of its own.
struct Driver {
  static constexpr int64_t kNever = -1;

  bool poses_as_gpu = false;
  uint32_t max_window = UINT32_MAX;
  /// Each counts down, and the call that finds it at 0 fails.
  int64_t allocations_left = kNever;
  int64_t submits_left = kNever;
  int64_t waits_left = kNever;
  /// Dispatches of the shader of this size do nothing.
  size_t broken_shader_bytes = 0;
  /// Every shader's 6.0, as in a hard swish, becomes this.
  float six = 6;
  int wait_milliseconds = 0;

  int64_t allocations = 0;
  int64_t live_memories = 0;
  uint64_t memory_bytes = 0;  ///< Of all allocations so far.
  int64_t submits = 0;
  int64_t waits = 0;
  int64_t copies_run = 0;
  uint64_t copied_bytes = 0;
  int64_t devices_opened = 0;
  int64_t dispatches_recorded = 0;
  size_t pipeline_cache_bytes = 0;
};

[[gnu::visibility("default")]] Driver& driver();

}  // namespace penlight::test
