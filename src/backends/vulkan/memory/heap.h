#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backends/vulkan/device/device_buffer.h"
#include "plan/arena_layout.h"

namespace penlight::impl::vulkan {

/// Part of a buffer, which any thread may give back.
class Range {
 public:
  /// Small ranges share one of these, since a device may allow only 4,096 allocations.
  struct Block {
    DeviceBuffer buffer;
    std::mutex mutex;
    ArenaLayout layout{kBindingAlignment};
  };

  /// The block's mutex must be held.
  Range(std::shared_ptr<Block> block, size_t bytes);
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range();

  VkDescriptorBufferInfo window() const { return {block_->buffer.handle(), offset_, bytes_}; }
  /// As `DeviceBuffer`'s.
  std::byte* data() const { return block_->buffer.data() != nullptr ? block_->buffer.data() + offset_ : nullptr; }
  bool is_cached() const { return block_->buffer.is_cached(); }
  /// No other range ever has it.
  uint64_t serial() const { return serial_; }

 private:
  std::shared_ptr<Block> block_;
  size_t bytes_;
  size_t offset_;
  uint64_t serial_;
};

/// Finds room in one kind of memory.
class Heap {
 public:
  Heap(Device& device, DeviceBuffer::Place place) : device_(device), place_(place) {}

  std::shared_ptr<Range> take(size_t bytes);

 private:
  Device& device_;
  DeviceBuffer::Place place_;
  std::vector<std::weak_ptr<Range::Block>> shared_blocks_;
};

}  // namespace penlight::impl::vulkan
