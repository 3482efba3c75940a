#pragma once

#include <cstddef>
#include <span>

namespace penlight::test {

/// Memory that ends at a page which can't be touched, so that an overrun is a signal in any build.
class FencedMemory {
 public:
  FencedMemory() = default;
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;
  ~FencedMemory();

  /// Full of NaN, and as near to the fence as the alignment allows. It takes the place of what was taken before.
  std::byte* take(size_t bytes, size_t alignment);
  /// Whether the bytes just before and after what was taken are as they were.
  bool has_clean_margins() const;

 private:
  std::span<std::byte> usable_;
  std::span<std::byte> taken_;
};

}  // namespace penlight::test
