#pragma once

#include <span>
#include <vector>

#include "backends/vulkan/device/device.h"

namespace penlight::impl::vulkan {

/// Command buffers that are written one after another, and then run in that order, any number of times.
class Commands {
 public:
  explicit Commands(Device& device);

  /// The one that is being written, which is started if there is none.
  VkCommandBuffer current();
  void end_buffer();
  void copy(VkBuffer from, VkBuffer to, std::span<const VkBufferCopy> regions);
  /// Makes the next dispatches wait for those so far.
  void wait_for_dispatches();
  /// Makes all that follows wait for all so far, the host included.
  void wait_for_all();

  int64_t barriers() const { return barriers_; }
  std::span<const VkCommandBuffer> buffers() const { return buffers_; }

 private:
  void barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to, VkAccessFlags access);

  Device& device_;
  Owned<VkCommandPool> pool_;
  std::vector<VkCommandBuffer> buffers_;
  bool is_writing_ = false;
  int64_t barriers_ = 0;
};

}  // namespace penlight::impl::vulkan
