#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

#include "graph/record.h"

// Tensors for tests below the operators. All but the random numbers need a TestRuntime.

namespace penlight::impl {

/// The same numbers on every platform, which the standard distributions don't promise.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// From `low` to `high`, both included.
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(next() % (high - low + 1)); }
  bool coin() { return between(0, 1) == 1; }
  int64_t pick(std::initializer_list<int64_t> choices) { return choices.begin()[between(0, std::ssize(choices) - 1)]; }
  /// From -1 to 1, and exact in float32.
  std::vector<double> numbers(int64_t count);
  Dims permutation(int rank);

 private:
  uint64_t next();

  uint64_t state_;
};

/// A contiguous variable.
Tensor array(const Dims& sizes, const std::vector<double>& values, DType dtype = DType::Float32);
Tensor random_array(const Dims& sizes, Random& random, DType dtype = DType::Float32);

/// A constant with the contents of `x`, as if it came from a model file.
Tensor as_weights(const Tensor& x);

/// A variable with the contents of `x`, but with its dimensions in a random order in memory, gaps and an offset.
Tensor scrambled(const Tensor& x, Random& random);

/// `count` elements of one dimension from `start`, as a view.
Tensor narrowed(const Tensor& x, int dim, int64_t start, int64_t count);
Tensor permuted(const Tensor& x, const Dims& order);

/// In row-major order.
std::vector<double> values_of(const Tensor& x);

/// The index of the first element that is off by more than `tolerance`, or -1. Infinities and NaN must match.
int64_t first_mismatch(const std::vector<double>& got, const std::vector<double>& expected, double tolerance);

}  // namespace penlight::impl

#define ASSERT_ALL_NEAR(got, expected, tolerance)                                                            \
  do {                                                                                                       \
    const std::vector<double>& got_values = (got);                                                           \
    const std::vector<double>& expected_values = (expected);                                                 \
    ASSERT_EQ(got_values.size(), expected_values.size());                                                    \
    const int64_t mismatch = penlight::impl::first_mismatch(got_values, expected_values, (tolerance));       \
    ASSERT_EQ(mismatch, -1) << "got " << got_values[mismatch] << ", expected " << expected_values[mismatch]; \
  } while (false)
