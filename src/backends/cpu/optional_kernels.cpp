#include "backends/cpu/optional_kernels.h"

#include "backends/cpu/compile.h"
#include "graph/record.h"

namespace penlight::impl {

template <class P>
void keep_kernel() {
  if constexpr (cpu::kIsOptional<P>) {
    // Reading first keeps threads from fighting over the cache line.
    if (cpu::optional_kernel<P>.load() == nullptr) cpu::optional_kernel<P> = static_cast<cpu::Compile<P>>(cpu::compile);
  }
}

template void keep_kernel<Iota>();
template void keep_kernel<Elementwise>();
template void keep_kernel<Special>();
template void keep_kernel<Concat>();
template void keep_kernel<Gather>();
template void keep_kernel<Scatter>();
template void keep_kernel<Reduce>();
template void keep_kernel<Scan>();
template void keep_kernel<ArgSort>();
template void keep_kernel<Softmax>();
template void keep_kernel<Normalize>();
template void keep_kernel<MatMul>();
template void keep_kernel<Conv>();
template void keep_kernel<Correlate>();
template void keep_kernel<Pool>();
template void keep_kernel<AdaptivePool>();
template void keep_kernel<Lstm>();
template void keep_kernel<Fft>();
template void keep_kernel<Factorize>();
template void keep_kernel<SolveTriangular>();

}  // namespace penlight::impl
