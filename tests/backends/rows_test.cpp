// Pooling, reductions, softmax, normalisation, sorting and the FFT, against plain loops in double.

#include <algorithm>
#include <complex>
#include <numbers>
#include <numeric>

#include "backends/kernel_test.h"

namespace penlight::impl {
namespace {

double combine(Reduction reduction, double a, double b) {
  if (reduction == Reduction::Sum) return a + b;
  if (reduction == Reduction::Product) return a * b;
  if (std::isnan(a) || std::isnan(b)) return kNan;
  return reduction == Reduction::Max ? std::max(a, b) : std::min(a, b);
}

Tensor with_a_nan(const Dims& sizes, Random& random, DType dtype) {
  std::vector<double> values = random.numbers(numel(sizes));
  if (random.coin()) values[random.between(0, std::ssize(values) - 1)] = kNan;
  return array(sizes, values, dtype);
}

double pool_one(const Pool& pool, const double* plane, const Dims& in, int64_t y, int64_t x) {
  double result = pool.kind == Pool::Kind::Max ? -kInfinity : 0;
  double count = 0;
  const auto& [down, across] = pool.window;
  for (int64_t tap = 0; tap < pool.kernel[0] * pool.kernel[1]; ++tap) {
    const int64_t row = y * down.stride - down.pad_before + tap / pool.kernel[1] * down.dilation;
    const int64_t column = x * across.stride - across.pad_before + tap % pool.kernel[1] * across.dilation;
    const bool inside = row >= 0 && row < in[2] && column >= 0 && column < in[3];
    const bool in_padding = row < in[2] + down.pad_after && column < in[3] + across.pad_after;
    if (inside || (in_padding && pool.kind == Pool::Kind::AverageWithPadding)) ++count;
    if (!inside) continue;
    result =
        combine(pool.kind == Pool::Kind::Max ? Reduction::Max : Reduction::Sum, result, plane[row * in[3] + column]);
  }
  return pool.kind == Pool::Kind::Max ? result : result / count;
}

TEST(Pool, MatchesTheReference) {
  on_every_target(40, [](Random& random) {
    Pool pool{static_cast<Pool::Kind>(random.between(0, 2)),
              {random.between(1, 4), random.between(1, 5)},
              {},
              random.between(0, 1)};
    for (int dim = 0; dim < 2; ++dim) {
      const int64_t padding = random.between(0, pool.kernel[dim] / 2);
      pool.window[dim] = {random.between(1, 3), pool.kind == Pool::Kind::Max ? random.between(1, 2) : 1, padding,
                          padding};
    }
    const Dims in = {random.between(1, 2), random.pick({1, 3, 17, 70}), random.between(7, 9), random.between(9, 12)};
    const Tensor x = with_a_nan(in, random, some_float(random));
    const std::vector<double> values = values_of(x);
    const Tensor y = record(pool, {scrambled(x, random)});
    std::vector<double> expected(y.numel());
    for (int64_t i = 0; i < y.numel(); ++i) {
      const double* plane = &values[i / (y.size(2) * y.size(3)) * in[2] * in[3]];
      expected[i] = pool_one(pool, plane, in, i / y.size(3) % y.size(2), i % y.size(3));
    }
    ASSERT_ALL_NEAR(values_of(y), expected, sum_tolerance(x.dtype(), 1));
  });
}

TEST(Pool, AdaptiveWindowsOverlapWhereTheyDoNotDivide) {
  on_every_target(1, [](Random& /*random*/) {
    const Tensor x = array({1, 1, 2, 5}, {1, 2, 3, 4, 5, 3, 4, 5, 6, 7});
    EXPECT_EQ(values_of(record(AdaptivePool{{1, 3}, 0}, {x})), (std::vector<double>{2.5, 4, 5.5}));
    EXPECT_EQ(values_of(record(AdaptivePool{{2, 2}, 1}, {x})), (std::vector<double>{3, 5, 5, 7}));
  });
}

TEST(Reduce, MatchesTheReferenceInEveryLayout) {
  on_every_target(60, [](Random& random) {
    const Dims sizes = {random.between(1, 3), random.pick({1, 4, 70}), random.between(1, 5), random.pick({1, 3, 33})};
    const Reduce reduce{static_cast<Reduction>(random.between(0, 3)), random.between(0, 4)};
    const Tensor x = with_a_nan(sizes, random, some_float(random));
    const std::vector<double> values = values_of(x);
    const int64_t length = numel(sizes.slice(4 - reduce.axes, 4));
    std::vector<double> expected;
    for (auto row = values.begin(); row != values.end(); row += length) {
      expected.push_back(std::accumulate(row + 1, row + length, *row,
                                         [&](double a, double b) { return combine(reduce.reduction, a, b); }));
    }
    ASSERT_ALL_NEAR(values_of(record(reduce, {scrambled(x, random)})), expected, sum_tolerance(x.dtype(), length));
  });
}

TEST(Reduce, LongSumsDoNotDrift) {
  on_every_target(1, [](Random& /*random*/) {
    constexpr int64_t kCount = 1 << 17;
    const Tensor x = array({kCount, 2}, std::vector(2 * kCount, 0.1));
    // Adding one by one in float32 would be off by about 17 and 1.6.
    EXPECT_NEAR(values_of(record(Reduce{Reduction::Sum, 2}, {x}))[0], 0.2 * kCount, 0.1);
    EXPECT_NEAR(values_of(record(Reduce{Reduction::Sum, 1}, {permuted(x, {1, 0})}))[1], 0.1 * kCount, 0.3);
  });
}

TEST(Reduce, HandlesIntegersAndNothing) {
  const TestRuntime runtime;
  const Tensor x = array({2, 3}, {1, -7, 3, 4, 5, 6}, DType::Int64);
  EXPECT_EQ(values_of(record(Reduce{Reduction::Min, 1}, {permuted(x, {1, 0})})), (std::vector<double>{1, -7, 3}));
  EXPECT_EQ(values_of(record(Scan{Reduction::Product}, {x})), (std::vector<double>{1, -7, -21, 4, 20, 120}));
  EXPECT_EQ(values_of(record(Reduce{Reduction::Product, 1}, {array({2, 0}, {})})), (std::vector<double>{1, 1}));
  EXPECT_THROW(record(Reduce{Reduction::Max, 1}, {array({2, 0}, {})}), Error);
}

TEST(Rows, SoftmaxAndNormalizeMatchTheReference) {
  on_every_target(20, [](Random& random) {
    const int64_t length = random.pick({2, 7, 16, 100});
    const DType dtype = some_float(random);
    const Tensor x = random.coin() ? scrambled(random_array({3, length}, random, dtype), random)
                                   : permuted(random_array({length, random.pick({8, 21, 70})}, random, dtype), {1, 0});
    const std::vector<double> values = values_of(x);
    std::vector<double> softmax;
    std::vector<double> log_softmax;
    std::vector<double> normalized;
    for (int64_t i = 0; i < x.numel(); ++i) {
      const auto mean_of = [&](auto function) {
        const auto row = values.begin() + i / length * length;
        return std::transform_reduce(row, row + length, 0.0, std::plus(), function) / static_cast<double>(length);
      };
      const double mean = mean_of([](double v) { return v; });
      softmax.push_back(std::exp(values[i]) / mean_of([](double v) { return std::exp(v); }) /
                        static_cast<double>(length));
      log_softmax.push_back(std::log(softmax.back()));
      normalized.push_back((values[i] - mean) /
                           std::sqrt(mean_of([&](double v) { return (v - mean) * (v - mean); }) + 0.25));
    }
    const double tolerance = sum_tolerance(x.dtype(), 8);
    ASSERT_ALL_NEAR(values_of(record(Softmax{0}, {x})), softmax, tolerance);
    ASSERT_ALL_NEAR(values_of(record(Softmax{1}, {x})), log_softmax, tolerance);
    ASSERT_ALL_NEAR(values_of(record(Normalize{0.25}, {x})), normalized, tolerance);
  });
}

TEST(Rows, SoftmaxTakesMaskedAndHugeScores) {
  on_every_target(1, [](Random& /*random*/) {
    const Tensor x = array({3, 3}, {-kInfinity, 1e30, 1e30, -kInfinity, -kInfinity, -kInfinity, 1, kNan, 2});
    ASSERT_ALL_NEAR(values_of(record(Softmax{0}, {x})),
                    (std::vector<double>{0, 0.5, 0.5, kNan, kNan, kNan, kNan, kNan, kNan}), 0);
  });
}

TEST(ArgSort, IsStableAndPutsNanAboveAll) {
  const TestRuntime runtime;
  const Tensor x = array({7}, {2, kNan, -0.0, kInfinity, 0, 2, -3});
  EXPECT_EQ(values_of(record(ArgSort{7, 0}, {x})), (std::vector<double>{6, 2, 4, 0, 5, 3, 1}));
  EXPECT_EQ(values_of(record(ArgSort{4, 1}, {x})), (std::vector<double>{1, 3, 0, 5}));
  EXPECT_EQ(values_of(record(ArgSort{1, 1}, {array({2, 2}, {5, 5, -1, 0}, DType::Int64)})),
            (std::vector<double>{0, 1}));
}

TEST(ArgSort, LongRowsMatchAStableSort) {
  on_every_target(60, [](Random& random) {
    const int64_t length = random.pick({1, 17, 127, 128, 700});
    const ArgSort sort{random.coin() ? 1 : random.between(1, random.coin() ? length : ceil_div(length, 16)),
                       random.between(0, 1)};
    const auto dtype = static_cast<DType>(random.pick({4, 6, 6, 7}));
    const double spread = std::ldexp(1.0, static_cast<int>(random.pick({2, 12, 31, 45})));
    std::vector<double> values = random.numbers(length);
    for (double& value : values) value = static_cast<float>(std::round(value * spread));
    for (const double special : {kNan, kNan, kInfinity, -kInfinity}) {
      if (is_floating(dtype) && random.between(0, 3) == 0) values[random.between(0, length - 1)] = special;
    }
    std::vector<double> expected(length);
    std::iota(expected.begin(), expected.end(), 0);
    std::ranges::stable_sort(expected, [&](double i, double j) {
      const double low = values[static_cast<size_t>(sort.descending != 0 ? j : i)];
      const double high = values[static_cast<size_t>(sort.descending != 0 ? i : j)];
      return low < high || (std::isnan(high) && !std::isnan(low));
    });
    expected.resize(sort.count);
    EXPECT_EQ(values_of(record(sort, {array({length}, values, dtype)})), expected);
  });
}

// The first `bins` bins of each signal's transform, as pairs.
std::vector<double> transform(const std::vector<double>& values, int64_t length, int64_t parts, int64_t bins,
                              int sign) {
  std::vector<std::complex<double>> roots(length);
  for (int64_t k = 0; k < length; ++k) {
    roots[k] = std::polar(1.0, sign * 2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length));
  }
  std::vector<double> result;
  for (const double* signal = values.data(); signal != values.data() + values.size(); signal += length * parts) {
    for (int64_t bin = 0; bin < bins; ++bin) {
      std::complex<double> sum;
      for (int64_t i = 0; i < length; ++i) {
        sum += std::complex(signal[i * parts], parts == 2 ? signal[2 * i + 1] : 0) * roots[i * bin % length];
      }
      result.insert(result.end(), {sum.real(), sum.imag()});
    }
  }
  return result;
}

TEST(Fft, MatchesTheDefinitionAtAnyLength) {
  for (const int64_t length : {1, 2, 3, 4, 6, 17, 32, 34, 60, 77, 97, 104}) {
    SCOPED_TRACE(length);
    on_every_target(2, [&](Random& random) {
      const DType dtype = random.coin() ? DType::Float32 : some_float(random);
      const int64_t batch = length > 40 ? random.between(1, 3) : random.pick({1, 19, 19});
      const double tolerance = sum_tolerance(dtype, 4 * length);
      const Tensor z = random_array({batch, length, 2}, random, dtype);
      ASSERT_ALL_NEAR(values_of(record(Fft{Fft::Kind::Forward, length}, {scrambled(z, random)})),
                      transform(values_of(z), length, 2, length, -1), tolerance);
      ASSERT_ALL_NEAR(values_of(record(Fft{Fft::Kind::Inverse, length}, {z})),
                      transform(values_of(z), length, 2, length, 1), tolerance);

      const Tensor x = random_array({batch, length}, random, dtype);
      std::vector<double> spectrum = transform(values_of(x), length, 1, length / 2 + 1, -1);
      ASSERT_ALL_NEAR(values_of(record(Fft{Fft::Kind::RealForward, length}, {x})), spectrum, tolerance);
      std::vector<double> scaled = values_of(x);
      for (double& value : scaled) value *= static_cast<double>(length);
      spectrum[1] = 5;  // The first bin's imaginary part is ignored.
      const Tensor bins = array({batch, length / 2 + 1, 2}, spectrum, dtype);
      ASSERT_ALL_NEAR(values_of(record(Fft{Fft::Kind::RealInverse, length}, {bins})), scaled, 4 * tolerance);
    });
  }
}

}  // namespace
}  // namespace penlight::impl
