#include "backends/vulkan/memory/undo_log.h"

#include <cstring>
#include <utility>

namespace penlight::impl::vulkan {

void UndoLog::note_written() {
  is_written_ = true;
  for (const Part& part : parts_) Resident::of(part.state).note_write();
}

void UndoLog::note_loss() noexcept {
  for (const Part& part : parts_) Resident::of(part.state).note_loss();
}

void UndoLog::undo() noexcept {
  if (!std::exchange(is_written_, false)) return;
  const std::lock_guard lock(channel_->mutex);
  try {
    const Buffer entries = channel_->download(*entries_, entries_->window().range);
    for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
      const Resident& state = Resident::of(part->state);
      const Buffer contents = channel_->download(*state.range(), part->state.size());
      const size_t step = entry_bytes(part->element_bytes);
      for (size_t end = part->bytes; end > 0; end -= step) {
        const std::byte* entry = entries.data() + part->offset + end - step;
        uint32_t position = 0;
        std::memcpy(&position, entry, sizeof(position));
        if (position >= contents.size() / part->element_bytes) continue;
        std::memcpy(contents.mutable_data() + position * part->element_bytes, entry + sizeof(position),
                    part->element_bytes);
      }
      Uploads uploads(*channel_);
      uploads.add(contents.bytes(), *state.range());
      uploads.finish();
      state.note_write();
    }
  } catch (const std::exception&) {
    for (const Part& part : parts_) Resident::of(part.state).note_write();
    note_loss();
  }
}

}  // namespace penlight::impl::vulkan
