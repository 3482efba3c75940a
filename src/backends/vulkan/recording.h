#pragma once

#include <optional>

#include "backends/vulkan/device/pipelines.h"
#include "backends/vulkan/device_plan.h"
#include "backends/vulkan/memory/resident.h"

namespace penlight::impl::vulkan {

/// The memory that a module's plans take turns in.
struct Arena {
  DeviceBuffer on_device;
  /// Empty where the host can read and write the other itself.
  DeviceBuffer staging;
  uint64_t version = 0;
};

/// Where a plan's places are in one run.
struct Bindings {
  const Arena& arena;
  const Range& arguments;
  std::vector<std::shared_ptr<Range>> states = {};
  std::shared_ptr<Range> log = nullptr;

  VkDescriptorBufferInfo window_of(const DevicePlan::Place& place, const DevicePlan& plan) const;
  /// Equal for runs that one recording serves.
  std::vector<uint64_t> key() const;
};

/// A plan's descriptors and commands: at most one upload, the dispatches, and the downloads.
class Recording {
 public:
  enum class Division : uint8_t {
    ByWork,  // Into as few command buffers as keep each well within a driver's watchdog.
    Timed,   // The same with one step at a time, and a timestamp before the first and after each.
    ByStep,  // Into the upload, one for each step, and the downloads.
  };

  Recording(Device& device, Pipelines& pipelines, const DevicePlan& plan, const Bindings& bindings, Division division);

  std::span<const VkCommandBuffer> buffers() const { return commands_.buffers(); }
  Accelerator::Counts counts() const {
    return {.dispatches = dispatches_, .barriers = static_cast<uint64_t>(commands_.barriers())};
  }
  /// Of each step, once it has run `Timed`.
  std::vector<double> milliseconds() const;

 private:
  class Writer;

  Device& device_;
  Owned<VkDescriptorPool> descriptors_;
  Owned<VkQueryPool> timestamps_;
  uint32_t timestamp_count_ = 0;
  Commands commands_;
  uint64_t dispatches_ = 0;
};

}  // namespace penlight::impl::vulkan
