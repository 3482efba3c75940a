#include "core/journal.h"

#include <cstring>

#include "core/charge.h"

namespace penlight::impl {
namespace {

// What a journal keeps for the next call.
constexpr size_t kKeptJournalBytes = size_t{256} << 10;

}  // namespace

void Journal::save(std::byte* place, size_t size) {
  const size_t start = saved_.size();
  if (size > saved_.capacity() - start) require_room(uint64_t{2} * start + size);
  saved_.insert(saved_.end(), place, place + size);
  entries_.push_back({place, start, size});
}

void Journal::roll_back() noexcept {
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry)
    std::memcpy(entry->place, saved_.data() + entry->start, entry->size);
  for (auto write = device_writes_.rbegin(); write != device_writes_.rend(); ++write) (*write)->undo();
  clear();
}

void Journal::clear() noexcept {
  if (saved_.capacity() + entries_.capacity() * sizeof(Entry) > kKeptJournalBytes) *this = Journal();
  entries_.clear();
  saved_.clear();
  device_writes_.clear();
}

}  // namespace penlight::impl
