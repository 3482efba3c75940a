#pragma once

#include <cstdint>

// Comes before a loop over a tile, whose vectors stay in registers only if it is unrolled. With a sanitizer's checks in
// every copy, that would take minutes to compile.
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define PENLIGHT_UNROLL
#endif
#endif
#ifndef PENLIGHT_UNROLL
#define PENLIGHT_UNROLL _Pragma("GCC unroll 16")
#endif

namespace penlight::impl::cpu {

/// Keeps Clang from moving loads down to their uses. GCC would only keep less in registers.
[[gnu::always_inline]] inline void keep_order() {
#ifdef __clang__
  asm volatile("" ::: "memory");
#endif
}

/// For WebAssembly, whose order of instructions a browser keeps. Clang would put a loop's loads first and its sums
/// last, and the browser would then run out of registers. This has `value` computed here, before any later load.
template <class T>
[[gnu::always_inline]] inline void settle([[maybe_unused]] T& value) {
#ifdef __wasm_simd128__
  asm volatile("" : "+r"(value) : : "memory");
#endif
}

[[gnu::always_inline]] inline void fetch_early(const void* from, uintptr_t distance) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(from) + distance;
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace penlight::impl::cpu
