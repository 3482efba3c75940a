#include "backends/vulkan/memory/channel.h"

#include <algorithm>

namespace penlight::impl::vulkan {
namespace {

constexpr size_t kStagingBytes = size_t{4} << 20;

}  // namespace

Channel::Channel(std::shared_ptr<Device> device)
    : on_device(*device, DeviceBuffer::Place::Device),
      mapped(*device, DeviceBuffer::Place::Mapped),
      device_(std::move(device)) {
  const Functions& vk = device_->functions();
  fence_ = device_->create(vk.vkCreateFence, vk.vkDestroyFence,
                           blank<VkFenceCreateInfo>(VK_STRUCTURE_TYPE_FENCE_CREATE_INFO), "make a fence");
}

void Channel::run(std::span<const VkCommandBuffer> commands) {
  count({.submits = commands.size(), .waits = 1});
  device_->run(commands, *fence_);
}

Buffer Channel::download(const Range& from, size_t bytes) {
  if (device_->is_lost()) check(VK_ERROR_DEVICE_LOST, "fetch what the model keeps on the GPU");
  count({.transferred_bytes = bytes});
  if (from.is_cached() || bytes == 0) return Buffer::copy_of({from.data(), bytes});
  Buffer copy = Buffer::allocate(bytes);
  const DeviceBuffer staging(*device_, std::min(bytes, kStagingBytes), DeviceBuffer::Place::Host);
  for (size_t done = 0; done < bytes; done += kStagingBytes) {
    const VkBufferCopy region{from.window().offset + done, 0, std::min(bytes - done, kStagingBytes)};
    Commands commands(*device_);
    commands.copy(from.window().buffer, staging.handle(), {&region, 1});
    commands.wait_for_all();
    commands.end_buffer();
    run(commands.buffers());
    std::copy_n(staging.data(), region.size, copy.mutable_data() + done);
  }
  return copy;
}

void Channel::count(const Accelerator::Counts& more) {
  const std::lock_guard lock(counts_mutex_);
  counts_.submits += more.submits;
  counts_.waits += more.waits;
  counts_.allocations += more.allocations;
  counts_.dispatches += more.dispatches;
  counts_.barriers += more.barriers;
  counts_.transferred_bytes += more.transferred_bytes;
}

Accelerator::Counts Channel::counts() {
  const std::lock_guard lock(counts_mutex_);
  return counts_;
}

void Uploads::add(std::span<const std::byte> bytes, const Range& to) {
  channel_.count({.transferred_bytes = bytes.size()});
  if (to.data() != nullptr) {
    std::ranges::copy(bytes, to.data());
    return;
  }
  if (staging_.size() == 0) staging_ = DeviceBuffer(channel_.device(), kStagingBytes, DeviceBuffer::Place::Host);
  for (size_t sent = 0; sent < bytes.size();) {
    if (used_ == kStagingBytes) finish();
    if (!commands_) commands_.emplace(channel_.device());
    const VkBufferCopy region{used_, to.window().offset + sent, std::min(bytes.size() - sent, kStagingBytes - used_)};
    std::copy_n(bytes.data() + sent, region.size, staging_.data() + used_);
    commands_->copy(staging_.handle(), to.window().buffer, {&region, 1});
    used_ += round_up(static_cast<int64_t>(region.size), kBindingAlignment);
    sent += region.size;
  }
}

void Uploads::finish() {
  if (!commands_) return;
  commands_->wait_for_all();
  commands_->end_buffer();
  channel_.run(commands_->buffers());
  commands_.reset();
  used_ = 0;
}

}  // namespace penlight::impl::vulkan
