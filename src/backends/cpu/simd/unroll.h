#pragma once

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

}  // namespace penlight::impl::cpu
