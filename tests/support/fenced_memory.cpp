#include "support/fenced_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <new>

namespace penlight::test {
namespace {

constexpr size_t kFence = 1 << 16;  // A multiple of every page size.
constexpr size_t kMargin = 64;
constexpr std::byte kPoison{0xff};

void unmap(std::span<std::byte> usable) {
  if (!usable.empty()) munmap(usable.data(), usable.size() + kFence);
}

}  // namespace

FencedMemory::~FencedMemory() { unmap(usable_); }

std::byte* FencedMemory::take(size_t bytes, size_t alignment) {
  const size_t rounded = (bytes + alignment - 1) / alignment * alignment;
  if (usable_.size() < kMargin + rounded) {
    const size_t size = std::max(kFence, std::bit_ceil(kMargin + rounded));
    void* start = mmap(nullptr, size + kFence, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (start == MAP_FAILED || mprotect(start, size, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    unmap(usable_);
    usable_ = {static_cast<std::byte*>(start), size};
  }
  std::ranges::fill(usable_.last(kMargin + rounded), kPoison);
  taken_ = usable_.last(rounded).first(bytes);
  return taken_.data();
}

bool FencedMemory::has_clean_margins() const {
  const auto is_poison = [](std::byte byte) { return byte == kPoison; };
  return std::all_of(taken_.data() - kMargin, taken_.data(), is_poison) &&
         std::all_of(taken_.data() + taken_.size(), usable_.data() + usable_.size(), is_poison);
}

}  // namespace penlight::test
