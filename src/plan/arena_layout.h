#pragma once

#include <cstddef>
#include <vector>

#include "core/buffer.h"

namespace penlight::impl {

/// Hands out aligned ranges of an arena that does not exist yet, reusing those that were given back.
class ArenaLayout {
 public:
  explicit ArenaLayout(size_t alignment = Buffer::kAlignment) : alignment_(alignment) {}

  /// Returns the range's offset.
  size_t take(size_t bytes);
  void give_back(size_t offset, size_t bytes);
  /// How large the arena must be.
  size_t size() const { return size_; }

 private:
  struct Range {
    size_t offset;
    size_t bytes;
  };

  size_t aligned(size_t bytes) const { return (bytes + alignment_ - 1) / alignment_ * alignment_; }

  size_t alignment_;
  std::vector<Range> free_;  // By offset, and never adjacent.
  size_t size_ = 0;
};

}  // namespace penlight::impl
