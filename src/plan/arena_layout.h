#pragma once

#include <cstddef>
#include <vector>

namespace penlight::impl {

/// Hands out aligned ranges of an arena that does not exist yet, reusing those that were given back.
class ArenaLayout {
 public:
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

  std::vector<Range> free_;  // By offset, and never adjacent.
  size_t size_ = 0;
};

}  // namespace penlight::impl
