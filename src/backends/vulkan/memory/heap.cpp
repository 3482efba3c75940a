#include "backends/vulkan/memory/heap.h"

#include <algorithm>

#include "core/dims.h"

namespace penlight::impl::vulkan {
namespace {

constexpr size_t kFirstBlockBytes = size_t{256} << 10;
// Blocks double up to 8 MiB.
constexpr size_t kMaxDoublings = 5;

uint64_t next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Range::Range(std::shared_ptr<Block> block, size_t bytes)
    : block_(std::move(block)), bytes_(bytes), offset_(block_->layout.take(bytes_)), serial_(next_serial()) {}

Range::~Range() {
  try {
    const std::lock_guard lock(block_->mutex);
    block_->layout.give_back(offset_, bytes_);
  } catch (const std::bad_alloc&) {
    // The range stays taken until its block goes.
  }
}

std::shared_ptr<Range> Heap::take(size_t bytes) {
  bytes = round_up(std::max<int64_t>(bytes, 1), kBindingAlignment);
  std::erase_if(shared_blocks_, [](const auto& block) { return block.expired(); });
  for (const auto& known : shared_blocks_) {
    const std::shared_ptr<Range::Block> block = known.lock();
    if (!block) continue;
    const std::lock_guard lock(block->mutex);
    ArenaLayout trial = block->layout;
    if (trial.take(bytes) + bytes <= block->buffer.size()) return std::make_shared<Range>(block, bytes);
  }
  const size_t usual = kFirstBlockBytes << std::min(shared_blocks_.size(), kMaxDoublings);
  const bool is_shared = bytes <= (kFirstBlockBytes << kMaxDoublings) / 8 || bytes <= usual / 2;
  auto block = std::make_shared<Range::Block>();
  block->buffer = DeviceBuffer(device_, is_shared ? std::max(usual, 2 * bytes) : bytes, place_);
  if (is_shared) shared_blocks_.push_back(block);
  return std::make_shared<Range>(block, bytes);
}

}  // namespace penlight::impl::vulkan
