#include "reliability/heap.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace penlight::test {
namespace {

std::atomic<int64_t> live = 0;
std::atomic<int64_t> peak = 0;
std::atomic<int64_t> successes_left = INT64_MAX;
std::atomic<bool> failures_last = false;
std::atomic<bool> struck = false;

void* allocate(size_t size, std::align_val_t alignment = {}) noexcept {
  if (const int64_t left = successes_left--; left == 0 || (left < 0 && failures_last)) {
    struck = true;
    return nullptr;
  }
  void* memory = nullptr;
  const size_t boundary = std::max(static_cast<size_t>(alignment), alignof(std::max_align_t));
  if (posix_memalign(&memory, boundary, std::max<size_t>(size, 1)) != 0) return nullptr;
  peak = std::max<int64_t>(peak, live += static_cast<int64_t>(malloc_usable_size(memory)));
  return memory;
}

void* or_throw(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

void release(void* memory) noexcept {
  live -= static_cast<int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

}  // namespace

int64_t live_bytes() { return live; }

int64_t take_peak_bytes() { return peak.exchange(live); }

Shortage::Shortage(int64_t successes, bool lasts) {
  struck = false;
  failures_last = lasts;
  successes_left = successes;
}

Shortage::~Shortage() { successes_left = INT64_MAX; }

bool Shortage::has_struck() { return struck; }

}  // namespace penlight::test

using penlight::test::allocate;
using penlight::test::or_throw;
using penlight::test::release;
using std::align_val_t;
using std::nothrow_t;

// AddressSanitizer has its own version of each, so none can be left to the standard library.
void* operator new(size_t size) { return or_throw(allocate(size)); }
void* operator new[](size_t size) { return or_throw(allocate(size)); }
void* operator new(size_t size, align_val_t to) { return or_throw(allocate(size, to)); }
void* operator new[](size_t size, align_val_t to) { return or_throw(allocate(size, to)); }
void* operator new(size_t size, const nothrow_t& /*tag*/) noexcept { return allocate(size); }
void* operator new[](size_t size, const nothrow_t& /*tag*/) noexcept { return allocate(size); }
void* operator new(size_t size, align_val_t to, const nothrow_t& /*tag*/) noexcept { return allocate(size, to); }
void operator delete(void* memory) noexcept { release(memory); }
void operator delete[](void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { release(memory); }
void operator delete[](void* memory, size_t /*size*/) noexcept { release(memory); }
void operator delete(void* memory, align_val_t /*to*/) noexcept { release(memory); }
void operator delete[](void* memory, align_val_t /*to*/) noexcept { release(memory); }
void operator delete(void* memory, size_t /*size*/, align_val_t /*to*/) noexcept { release(memory); }
void operator delete[](void* memory, size_t /*size*/, align_val_t /*to*/) noexcept { release(memory); }
