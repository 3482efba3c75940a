#include "backends/vulkan/memory/resident.h"

namespace penlight::impl::vulkan {

const Buffer& Resident::on_host() const {
  const std::lock_guard lock(channel_->mutex);
  if (!copy_) copy_ = channel_->download(*range(), bytes_);
  return copy_;
}

const std::shared_ptr<Range>& Resident::range() const {
  if (is_lost_) {
    fail_with_hint(ErrorCode::Device, "reset the module, or load it again",
                   "the model's state is gone: the GPU was lost, or failed, while it was changing that");
  }
  return range_;
}

std::shared_ptr<Range> StatePool::take(size_t bytes) {
  std::vector<Entry>& entries = by_size_[bytes];
  for (Entry& entry : entries) {
    if (entry.range.use_count() > 1) continue;
    entry.last_use = runs_;
    return entry.range;
  }
  entries.push_back({heap_.take(bytes), runs_});
  return entries.back().range;
}

void StatePool::age() {
  // More runs than a step usually has.
  constexpr uint64_t kRuns = 8;
  if (++runs_ % kRuns != 0) return;
  for (auto each = by_size_.begin(); each != by_size_.end();) {
    // One that stays in use is let go too in the end, so that `take` never has many to pass over.
    std::erase_if(each->second, [&](const Entry& entry) {
      return entry.last_use + (entry.range.use_count() == 1 ? kRuns : 16 * kRuns) < runs_;
    });
    each = each->second.empty() ? by_size_.erase(each) : std::next(each);
  }
}

}  // namespace penlight::impl::vulkan
