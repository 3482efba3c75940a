#pragma once

// Runs layers together, so that the planner fuses them, and again one at a time.

#include <algorithm>
#include <functional>

#include "backends/kernel_test.h"
#include "support/model_fixture.h"

namespace penlight::impl {

using Layer = std::function<Tensor(const Tensor&)>;
using Maker = std::function<std::pair<Tensor, std::vector<Layer>>(Random&)>;

inline Tensor number(double value) { return literal(value, DType::Float32); }
inline Tensor floats(const Tensor& x) { return cast(x, DType::Float32); }

// Returns how many of the fused runs had a kernel with `mark` in its name.
inline int compare_with_single_steps(const std::string& target, int trials, const Maker& make, double tolerance,
                                     std::string_view mark) {
  int marked = 0;
  for (int seed = 0; seed < trials && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(target + ", seed " + std::to_string(seed));
    TestRuntime runtime(target, seed % 2 == 0 ? 1 : 3, {size_t{64} << 20}, kTinyCaches);
    Random random(seed);
    const auto [input, layers] = make(random);
    runtime.flush();
    Tensor fused = input;
    for (const Layer& layer : layers) fused = layer(fused);
    marked +=
        std::ranges::any_of(runtime.flush(), [&](const std::string& name) { return name.find(mark) != name.npos; });
    Tensor single = input;
    for (const Layer& layer : layers) {
      single = layer(single);
      runtime.flush();
    }
    [&] { ASSERT_ALL_NEAR(values_of(fused), values_of(single), tolerance); }();
  }
  return marked;
}

inline bool runs_on_cpu() { return test::tested_device() == Device::Cpu; }

inline Window window_around(int64_t kernel, Random& random) {
  const int64_t dilation = random.pick({1, 1, 1, 2});
  const int64_t reach = (kernel - 1) * dilation;
  return {random.pick({1, 1, 1, 2}), dilation, (reach + 1) / 2 + random.pick({0, 0, 2}), reach / 2};
}

}  // namespace penlight::impl
