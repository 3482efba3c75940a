#include <gmock/gmock.h>

#include "backends/kernel_test.h"
#include "ops/linalg/matmul.h"
#include "support/model_fixture.h"

namespace penlight::impl {
namespace {

// Blocks of 32 that lose nothing when they are rounded: each has a power of two as its scale, and the level `extreme`.
std::vector<double> exact_blocks(int64_t count, int64_t extreme, Random& random) {
  std::vector<double> values;
  for (int64_t block = 0; block < count / 32; ++block) {
    const double scale = std::ldexp(random.coin() ? 1 : -1, static_cast<int>(random.between(-2, 0))) / 128;
    const int64_t place = random.between(0, 31);
    const int64_t most = std::abs(extreme) - 1;
    for (int64_t i = 0; i < 32; ++i)
      values.push_back(scale * static_cast<double>(i == place ? extreme : random.between(-most, most)));
  }
  return values;
}

TEST(Int8, BlocksThatAreQuantizedAtLoadMultiplyExactly) {
  for (const std::string& target : simd_targets()) {
    for (int seed = 0; seed < 16 && !HasFailure(); ++seed) {
      SCOPED_TRACE(target + ", seed " + std::to_string(seed));
      const bool is_narrow = seed % 4 < 2;
      TestRuntime runtime(target, seed % 2 == 0 ? 1 : 3, {size_t{64} << 20}, seed % 3 == 2 ? kTinyCaches : Caches(),
                          is_narrow ? Quantize::Int4 : Quantize::Int8);
      Random random(seed);
      const int64_t rows = random.pick({1, 2, 3, 7, 12, 31});
      const int64_t depth = 32 * random.between(1, 4);
      const int64_t columns = random.between(65, 150);
      const std::vector<double> x = exact_blocks(rows * depth, 127, random);
      const std::vector<double> w = exact_blocks(columns * depth, is_narrow ? -8 : 127, random);
      const Tensor weights = as_weights(array({columns, depth}, w));
      const Tensor result = matmul(array({rows, depth}, x), permuted(weights, {1, 0}));
      if (test::tested_device() == Device::Cpu) {
        EXPECT_THAT(runtime.flush(), testing::Contains(is_narrow ? "matmul(int4 blocks)" : "matmul(int8 blocks)"));
      }
      std::vector<double> expected(rows * columns);
      for (int64_t i = 0; i < rows * columns; ++i) {
        for (int64_t k = 0; k < depth; ++k) expected[i] += x[i / columns * depth + k] * w[i % columns * depth + k];
      }
      ASSERT_ALL_NEAR(values_of(result), expected, 1e-5);
    }
  }
}

}  // namespace
}  // namespace penlight::impl
