#pragma once

#include "backends/vulkan/memory/resident.h"
#include "core/journal.h"

namespace penlight::impl::vulkan {

/// What one run overwrote in the state, as its shaders noted it. Each entry has an element's position, or -1, and its
/// old bits: two words in all, or four for an element of 8 bytes.
class UndoLog final : public Journal::DeviceWrite {
 public:
  /// The entries of one dispatch.
  struct Part {
    Buffer state;
    size_t element_bytes;
    size_t offset;
    size_t bytes;
  };

  static size_t entry_bytes(size_t element_bytes) { return element_bytes == 8 ? 16 : 8; }

  /// `parts` are in the order of their writes.
  UndoLog(std::shared_ptr<Channel> channel, std::shared_ptr<Range> entries, std::vector<Part> parts)
      : channel_(std::move(channel)), entries_(std::move(entries)), parts_(std::move(parts)) {}

  /// The run has ended, and the entries are whole.
  void note_written();
  /// Nothing is known of what it wrote.
  void note_loss() noexcept;
  /// This is rare, so the host does it.
  void undo() noexcept override;

 private:
  std::shared_ptr<Channel> channel_;
  std::shared_ptr<Range> entries_;
  std::vector<Part> parts_;
  bool is_written_ = false;
};

}  // namespace penlight::impl::vulkan
