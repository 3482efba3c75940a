#pragma once

#include <atomic>

#include "backends/cpu/context.h"

// The back end reaches these primitives' kernels only through a pointer that recording one sets. So if a selective
// build keeps no operator that records it, nothing refers to the kernel, and the linker drops that.

namespace penlight::impl::cpu {

template <class P>
constexpr bool kIsOptional = []<class... Optional>(PrimitiveList<Optional...> /*list*/) {
  return (std::is_same_v<P, Optional> || ...);
}(PrimitiveList<Special, Gather, Scatter, Scan, ArgSort, Correlate, Lstm, Fft, Factorize, SolveTriangular>());

template <class P>
using Compile = Kernel (*)(const P& primitive, const Node& node, const Context& context);

template <class P>
inline std::atomic<Compile<P>> optional_kernel = nullptr;

}  // namespace penlight::impl::cpu
