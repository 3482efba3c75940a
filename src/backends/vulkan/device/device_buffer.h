#pragma once

#include <cstddef>

#include "backends/vulkan/device/device.h"

namespace penlight::impl::vulkan {

/// Every device can bind a buffer at a multiple of this.
constexpr size_t kBindingAlignment = 256;

/// A buffer with memory of its own.
class DeviceBuffer {
 public:
  enum class Place : uint8_t {
    Device,  ///< The host reaches it only in unified memory.
    Mapped,  ///< For shaders to read and the host to write.
    Host,    ///< For transfers.
  };

  DeviceBuffer() = default;
  DeviceBuffer(Device& device, VkDeviceSize size, Place place);

  VkBuffer handle() const { return *buffer_; }
  VkDeviceSize size() const { return size_; }
  /// Null if the host can't reach it. It is coherent.
  std::byte* data() const { return data_; }
  /// Whether reading `data` is as fast as a copy by the device.
  bool is_cached() const { return is_cached_; }

 private:
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  VkDeviceSize size_ = 0;
  std::byte* data_ = nullptr;
  bool is_cached_ = false;
};

}  // namespace penlight::impl::vulkan
