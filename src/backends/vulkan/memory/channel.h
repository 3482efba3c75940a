#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "backends/gpu/accelerator.h"
#include "backends/vulkan/device/commands.h"
#include "backends/vulkan/memory/heap.h"

namespace penlight::impl::vulkan {

/// One module's use of a device: its memory, its submissions and its transfers. Whoever uses it holds its mutex.
class Channel {
 public:
  explicit Channel(std::shared_ptr<Device> device);

  Device& device() const { return *device_; }
  /// As `Device::run`.
  void run(std::span<const VkCommandBuffer> commands);
  Buffer download(const Range& from, size_t bytes);

  void count(const Accelerator::Counts& more);
  /// This alone needs no mutex, so that it never waits for a call.
  Accelerator::Counts counts();

  Heap on_device;
  Heap mapped;
  /// A run may have to fetch an input that lies on the device.
  std::recursive_mutex mutex;

 private:
  std::shared_ptr<Device> device_;
  Owned<VkFence> fence_;
  std::mutex counts_mutex_;
  Accelerator::Counts counts_;
};

/// Copies to the device: at once where memory is unified, and otherwise in batches through a small buffer.
class Uploads {
 public:
  explicit Uploads(Channel& channel) : channel_(channel) {}

  void add(std::span<const std::byte> bytes, const Range& to);
  /// Nothing is sure to have arrived before this.
  void finish();

 private:
  Channel& channel_;
  DeviceBuffer staging_;
  size_t used_ = 0;
  std::optional<Commands> commands_;
};

}  // namespace penlight::impl::vulkan
