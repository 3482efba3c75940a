// One core's peak: multiply-adds that wait for nothing, on the widest vectors that Penlight uses here.

#include <benchmark/benchmark.h>

#include "backends/cpu/simd/simd.h"

namespace {

constexpr int kSteps = 4096;

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector's attribute.
template <class Vector, int kSums>
__attribute__((always_inline)) inline float multiply_and_add(float seed) {
  const Vector factor = Vector{} + seed;
  Vector sums[kSums];
  PENLIGHT_UNROLL for (int i = 0; i < kSums; ++i) sums[i] = factor * static_cast<float>(i);
  for (int step = 0; step < kSteps; ++step) {
    PENLIGHT_UNROLL for (int i = 0; i < kSums; ++i) sums[i] = sums[i] * factor + factor;
  }
  PENLIGHT_UNROLL for (int i = 1; i < kSums; ++i) sums[0] += sums[i];
  return sums[0][0];
}
// NOLINTEND(modernize-avoid-c-arrays)

constexpr int kSums = 14;
using Four = float __attribute__((vector_size(16)));
float on_four_lanes(float seed) { return multiply_and_add<Four, kSums>(seed); }
#ifdef __x86_64__
using Eight = float __attribute__((vector_size(32)));
using Sixteen = float __attribute__((vector_size(64)));
__attribute__((target("avx2,fma"))) float on_eight_lanes(float seed) { return multiply_and_add<Eight, kSums>(seed); }
__attribute__((target("avx512f"))) float on_sixteen_lanes(float seed) { return multiply_and_add<Sixteen, kSums>(seed); }
#endif

void peak(benchmark::State& state) {
  const int64_t lanes = std::max<int64_t>(penlight::impl::cpu::best_simd().floats.lanes, 4);
  float (*run)(float) = on_four_lanes;
#ifdef __x86_64__
  if (lanes > 4) run = lanes == 8 ? on_eight_lanes : on_sixteen_lanes;
#endif
  volatile float seed = 0.5F;
  while (state.KeepRunning()) benchmark::DoNotOptimize(run(seed));
  state.counters["FLOP/s"] = {2.0 * kSteps * kSums * static_cast<double>(lanes),
                              benchmark::Counter::kIsIterationInvariantRate};
}
BENCHMARK(peak);

}  // namespace
