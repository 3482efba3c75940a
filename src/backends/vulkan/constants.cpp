#include "backends/vulkan/constants.h"

#include <algorithm>
#include <cstring>

namespace penlight::impl::vulkan {
namespace {

constexpr size_t kStagingBytes = size_t{4} << 20;
constexpr size_t kFirstBlockBytes = size_t{256} << 10;
// Blocks double up to 8 MiB.
constexpr size_t kMaxDoublings = 5;

size_t padded(size_t bytes) { return round_up(std::max<int64_t>(bytes, 1), kBindingAlignment); }

}  // namespace

Resident::Resident(std::shared_ptr<Block> block, size_t bytes)
    : block_(std::move(block)), bytes_(padded(bytes)), offset_(block_->layout.take(bytes_)) {}

Resident::~Resident() {
  try {
    block_->layout.give_back(offset_, bytes_);
  } catch (const std::bad_alloc&) {
    // The range stays taken until its block goes.
  }
}

void Uploader::send(std::span<const std::byte> bytes, const VkDescriptorBufferInfo& to) {
  if (staging_.size() == 0) staging_ = DeviceBuffer(device_, kStagingBytes, DeviceBuffer::Place::Host);
  for (size_t sent = 0; sent < bytes.size();) {
    if (used_ == kStagingBytes) finish();
    if (!commands_) commands_.emplace(device_);
    const VkBufferCopy region{used_, to.offset + sent, std::min(bytes.size() - sent, kStagingBytes - used_)};
    std::memcpy(staging_.data() + used_, bytes.data() + sent, region.size);
    commands_->copy(staging_.handle(), to.buffer, {&region, 1});
    used_ += padded(region.size);
    sent += region.size;
  }
}

void Uploader::finish() {
  if (!commands_) return;
  commands_->end_buffer();
  device_.run(commands_->buffers());
  commands_.reset();
  used_ = 0;
}

std::shared_ptr<Resident> Constants::find(const Key& key) const {
  const auto found = residents_.find(key);
  return found != residents_.end() ? found->second.lock() : nullptr;
}

std::shared_ptr<Resident> Constants::add(const Key& key, std::span<const std::byte> bytes, Uploader& uploader) {
  auto resident = std::make_shared<Resident>(block_with_room(padded(bytes.size())), bytes.size());
  uploader.send(bytes, resident->window());
  residents_[key] = resident;
  return resident;
}

void Constants::forget_unused() {
  std::erase_if(residents_, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(shared_blocks_, [](const auto& block) { return block.expired(); });
}

std::shared_ptr<Resident::Block> Constants::block_with_room(size_t bytes) {
  for (const auto& known : shared_blocks_) {
    std::shared_ptr<Resident::Block> block = known.lock();
    if (!block) continue;
    ArenaLayout trial = block->layout;
    if (trial.take(bytes) + bytes <= block->buffer.size()) return block;
  }
  const size_t usual = kFirstBlockBytes << std::min(shared_blocks_.size(), kMaxDoublings);
  const bool is_shared = bytes <= usual / 2;
  auto block = std::make_shared<Resident::Block>();
  block->buffer = DeviceBuffer(device_, is_shared ? usual : bytes, DeviceBuffer::Place::Device);
  if (is_shared) shared_blocks_.push_back(block);
  return block;
}

}  // namespace penlight::impl::vulkan
