// Matrix products, convolutions and the LSTM, against plain loops in double.

#include <algorithm>
#include <iostream>

#include "backends/kernel_test.h"
#include "core/function_ref.h"

namespace penlight::impl {
namespace {

using Op = ElementOp;

TEST(Targets, AreNamed) {
  for (const std::string& target : simd_targets()) std::cout << "Testing the SIMD target " << target << '\n';
  EXPECT_FALSE(simd_targets().empty());
  EXPECT_THROW(TestRuntime("no such target"), Error);
}

// Applies a random choice of what an epilogue can hold, to the tensor and to its reference alike.
Tensor with_epilogue(Tensor y, int channel_dim, std::vector<double>& expected, Random& random) {
  const auto apply = [&](Op op, const Tensor& other, auto function) {
    const std::vector<double> values = values_of(other);
    const int64_t inner = numel(y.sizes().slice(channel_dim + 1, y.rank()));
    for (size_t i = 0; i < expected.size(); ++i) {
      expected[i] = function(expected[i], values[values.size() == expected.size() ? i : i / inner % values.size()]);
    }
    y = elementwise(op, {y, other});
  };
  Dims channels = Dims::filled(y.rank(), 1);
  channels[channel_dim] = y.size(channel_dim);
  const DType dtype = y.dtype();
  if (random.coin()) apply(Op::Add, random_array(channels, random, dtype), std::plus());
  if (random.coin()) apply(Op::Mul, as_weights(random_array(channels, random, dtype)), std::multiplies());
  if (random.coin()) apply(Op::Add, as_weights(random_array(channels, random, dtype)), std::plus());
  if (random.coin()) apply(Op::Add, random_array(y.sizes(), random, dtype), std::plus());
  if (random.coin()) apply(Op::Max, array({}, {-0.5}, dtype), [](double a, double b) { return std::max(a, b); });
  if (random.coin()) apply(Op::Min, array({}, {1.5}, dtype), [](double a, double b) { return std::min(a, b); });
  if (random.coin()) return y;
  for (double& value : expected) value = std::tanh(value);
  return elementwise(Op::Tanh, {y});
}

Tensor in_some_form(const Tensor& x, Random& random) {
  const int64_t form = random.between(0, 2);
  return form == 0 ? x : form == 1 ? scrambled(x, random) : as_weights(x);
}

std::vector<double> multiply(const Tensor& a, const Tensor& b) {
  const std::vector<double> x = values_of(a);
  const std::vector<double> y = values_of(b);
  const int64_t rows = a.size(1);
  const int64_t depth = a.size(2);
  const int64_t columns = b.size(2);
  std::vector<double> product(a.size(0) * rows * columns);
  for (int64_t row = 0; row < a.size(0) * rows; ++row) {
    const int64_t matrix = b.size(0) == 1 ? 0 : row / rows;
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t n = 0; n < columns; ++n) {
        product[row * columns + n] += x[row * depth + k] * y[(matrix * depth + k) * columns + n];
      }
    }
  }
  return product;
}

TEST(MatMul, MatchesTheReference) {
  on_every_target(60, [](Random& random) {
    const DType dtype = some_float(random);
    const int64_t batch = random.pick({1, 1, 3});
    const int64_t rows = random.coin() ? random.between(1, 14) : random.pick({1, 1, 2, 49, 101});
    const int64_t depth = rows > 14 ? random.pick({0, 1, 16, 90}) : random.pick({1, 7, 64, 700});
    const int64_t columns = random.coin() ? random.between(1, 70) : random.pick({16, 64, 144});
    const Tensor a = random_array({batch, rows, depth}, random, dtype);
    const Tensor b = random_array({random.coin() ? 1 : batch, depth, columns}, random, dtype);
    std::vector<double> expected = multiply(a, b);

    const Tensor weights = in_some_form(b, random);
    const Tensor expanded = weights.with_view(weights.view().broadcast_to({batch, depth, columns}));
    const Tensor y = with_epilogue(record(MatMul{}, {in_some_form(a, random), expanded}), 2, expected, random);
    ASSERT_ALL_NEAR(values_of(y), expected, sum_tolerance(dtype, depth + 4));
  });
}

TEST(MatMul, FewColumnsAndTinyMatricesMatchTheReference) {
  on_every_target(16, [](Random& random) {
    const bool are_tiny = random.coin();
    const int64_t batch = are_tiny ? 1031 : random.between(1, 2);
    const int64_t depth = are_tiny ? random.between(1, 8) : random.pick({64, 203, 2500});
    const Tensor a = random_array({batch, random.between(1, are_tiny ? 4 : 11), depth}, random);
    const Tensor b = random_array({batch, depth, random.between(1, 4)}, random);
    std::vector<double> expected = multiply(a, b);
    const Tensor y =
        with_epilogue(record(MatMul{}, {in_some_form(a, random), in_some_form(b, random)}), 2, expected, random);
    ASSERT_ALL_NEAR(values_of(y), expected, sum_tolerance(DType::Float32, depth + 4));
  });
}

TEST(MatMul, IsExactOnIntegers) {
  const TestRuntime runtime;
  const Tensor a = array({1, 2, 2}, {1, -2, 3, 1 << 30}, DType::Int64);
  const Tensor b = permuted(array({1, 3, 2}, {5, 6, 7, 8, 1, 1 << 20}, DType::Int64), {0, 2, 1});
  EXPECT_EQ(values_of(record(MatMul{}, {a, b})), multiply(a, b));
}

std::vector<double> convolve(const Conv& conv, const Tensor& x, const Tensor& w, const Dims& out) {
  const std::vector<double> input = values_of(x);
  const std::vector<double> weights = values_of(w);
  const Dims& in = x.sizes();
  const Dims& filter = w.sizes();
  std::vector<double> result(numel(out));
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    const int64_t m = i / (out[2] * out[3]) % out[1];
    const int64_t plane = i / (out[1] * out[2] * out[3]) * in[1] + m / (out[1] / conv.groups) * filter[1];
    for (int64_t tap = 0; tap < filter[2] * filter[3]; ++tap) {
      const auto& [down, across] = conv.window;
      const int64_t row = i / out[3] % out[2] * down.stride - down.pad_before + tap / filter[3] * down.dilation;
      const int64_t column = i % out[3] * across.stride - across.pad_before + tap % filter[3] * across.dilation;
      if (row < 0 || row >= in[2] || column < 0 || column >= in[3]) continue;
      for (int64_t c = 0; c < filter[1]; ++c) {
        result[i] += input[((plane + c) * in[2] + row) * in[3] + column] *
                     weights[(m * filter[1] + c) * filter[2] * filter[3] + tap];
      }
    }
  }
  return result;
}

void check_conv(const Conv& conv, const Dims& input, const Tensor& weights, Random& random, double growth = 1) {
  const Tensor x = random_array(input, random, weights.dtype());
  const std::vector<TensorType> types = {x.type(), weights.type()};
  std::vector<double> expected = convolve(conv, x, weights, conv.infer(types).sizes);
  const Tensor y =
      with_epilogue(record(conv, {random.coin() ? x : scrambled(x, random), weights}), 1, expected, random);
  ASSERT_ALL_NEAR(values_of(y), expected, growth * sum_tolerance(x.dtype(), weights.numel() / weights.size(0) + 4));
}

Tensor with_values(const Tensor& like, FunctionRef<double(int64_t, double)> change) {
  std::vector<double> values = values_of(like);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = change(i, values[i]);
  return array(like.sizes(), values);
}

// Each error must be small beside the magnitudes in that result's own window, and NaN must stay in its windows.
void check_conv_by_window(const Conv& conv, const Tensor& x, const Tensor& weights) {
  const Tensor y = record(conv, {x, as_weights(weights)});
  const auto magnitudes = [](const Tensor& of) {
    return with_values(of, [](int64_t, double v) { return std::abs(v); });
  };
  const std::vector<double> expected = convolve(conv, x, weights, y.sizes());
  const std::vector<double> scales = convolve(conv, magnitudes(x), magnitudes(weights), y.sizes());
  const std::vector<double> got = values_of(y);
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_EQ(std::isfinite(got[i]), std::isfinite(expected[i])) << "at " << i;
    ASSERT_FALSE(std::abs(got[i] - expected[i]) > 2e-5 * scales[i]) << got[i] << " for " << expected[i] << " at " << i;
  }
}

TEST(Conv, FastMethodsKeepEachErrorToItsWindow) {
  on_every_target(2, [](Random& random) {
    const std::array<std::tuple<Conv, Dims, Dims>, 2> cases = {{
        {{{Window{1, 1, 1, 1}, Window{1, 1, 1, 1}}}, {1, 16, 14, 18}, {16, 16, 3, 3}},
        {{{Window{}, Window{1, 1, 20, 0}}}, {1, 4, 1, 1400}, {8, 4, 1, 96}},
    }};
    for (const auto& [conv, input, filter] : cases) {
      const Tensor x = random_array(input, random);
      const Tensor weights = random_array(filter, random);
      const int64_t width = input[3];
      const int64_t spot = random.between(0, x.numel() - 1);
      for (const double odd : {1e7, kNan, kInfinity}) {
        check_conv_by_window(conv, with_values(x, [&](int64_t i, double v) { return i == spot ? odd : v; }), weights);
      }
      check_conv_by_window(conv, with_values(x, [&](int64_t i, double v) { return i % width < width / 2 ? v : 0; }),
                           weights);
      // A filter of ones counts, and a count is exact.
      const Tensor mask = with_values(x, [](int64_t, double v) { return v > 0 ? 1 : 0; });
      const Tensor ones = with_values(weights, [](int64_t, double) { return 1; });
      const Tensor counts = record(conv, {mask, as_weights(ones)});
      ASSERT_EQ(values_of(counts), convolve(conv, mask, ones, counts.sizes()));
    }
  });
}

TEST(MatMul, LongSumsDoNotDrift) {
  on_every_target(2, [](Random& random) {
    const int64_t depth = 100'003;
    const Tensor a = array({1, 2, depth}, std::vector(2 * depth, 0.1));
    const Tensor b = array({1, depth, 3}, std::vector(3 * depth, 0.7));
    ASSERT_ALL_NEAR(values_of(record(MatMul{}, {a, in_some_form(b, random)})), multiply(a, b), 3e-5 * 0.07 * depth);
  });
}

Window some_window(Random& random) {
  return {random.pick({1, 1, 2, 3}), random.pick({1, 1, 1, 2}), random.between(0, 3), random.between(0, 3)};
}

int64_t some_input_size(const Window& window, int64_t kernel, int64_t most_extra, Random& random) {
  const int64_t least = (kernel - 1) * window.dilation + 1 - window.pad_before - window.pad_after;
  return std::max<int64_t>(least, 1) + random.between(0, most_extra);
}

TEST(Conv, DenseAndGroupedMatchTheReference) {
  on_every_target(50, [](Random& random) {
    const Conv conv{{some_window(random), some_window(random)}, random.pick({1, 1, 2, 3})};
    const Dims filter = {conv.groups * random.pick({2, 8, 19, 33}), random.pick({1, 3, 20}), random.between(1, 3),
                         random.pick({1, 3, 4})};
    const Dims input = {random.between(1, 2), conv.groups * filter[1],
                        some_input_size(conv.window[0], filter[2], 4, random),
                        some_input_size(conv.window[1], filter[3], 8, random)};
    check_conv(conv, input, in_some_form(random_array(filter, random, some_float(random)), random), random);
  });
}

TEST(Conv, LongKernelsAndPointwiseMatchTheReference) {
  on_every_target(2, [](Random& random) {
    check_conv({{Window{}, Window{1, 1, 8, 8}}}, {2, 1, 1, 420}, random_array({20, 1, 1, 400}, random), random);
    check_conv({}, {1, 24, 15, 15}, as_weights(random_array({72, 24, 1, 1}, random)), random);
  });
}

TEST(Conv, DepthwiseMatchesTheReference) {
  on_every_target(60, [](Random& random) {
    const Conv conv{{some_window(random), some_window(random)}, random.pick({2, 5, 16, 19, 40})};
    const Dims filter = {conv.groups, 1, random.between(1, 5), random.pick({2, 3, 3, 5, 5, 7})};
    const Dims input = {random.between(1, 2), conv.groups, some_input_size(conv.window[0], filter[2], 2, random),
                        some_input_size(conv.window[1], filter[3], 44, random)};
    check_conv(conv, input, in_some_form(random_array(filter, random, some_float(random)), random), random);
  });
}

TEST(Conv, FewChannelsMatchTheReference) {
  on_every_target(30, [](Random& random) {
    // Small groups, few results of many inputs, and a depthwise layer that fills no vector.
    const std::array<std::array<int64_t, 3>, 3> kinds = {
        {{random.pick({8, 9, 20}), random.pick({2, 4, 8}), random.between(1, 2)},
         {random.between(1, 2), random.between(1, 3), random.pick({32, 45})},
         {random.between(1, 3), 1, 1}}};
    const auto [groups, outputs, inputs] = kinds[random.between(0, 2)];
    const Conv conv{{some_window(random), some_window(random)}, groups};
    const Dims filter = {groups * outputs, inputs, random.between(1, 3), random.pick({1, 3, 5})};
    const Dims input = {random.between(1, 2), groups * inputs, some_input_size(conv.window[0], filter[2], 2, random),
                        some_input_size(conv.window[1], filter[3], 40, random)};
    check_conv(conv, input, in_some_form(random_array(filter, random), random), random);
  });
}

TEST(Conv, WindowsThatAreMostlyPaddingMatchTheReference) {
  on_every_target(8, [](Random& random) {
    const auto window = [&] {
      const int64_t dilation = random.between(4, 9);
      return Window{random.between(1, 2), dilation, dilation, dilation};
    };
    const Dims filter = {random.pick({16, 21}), random.pick({32, 35}), 3, 3};
    check_conv({{window(), window()}}, {random.between(1, 2), filter[1], random.between(1, 7), random.between(1, 7)},
               in_some_form(random_array(filter, random), random), random);
  });
}

TEST(Conv, WinogradMatchesTheReference) {
  on_every_target(10, [](Random& random) {
    const auto padding = [&] { return Window{1, 1, random.between(0, 2), random.between(0, 2)}; };
    const Conv conv{{padding(), padding()}};
    const Dims filter = {random.pick({16, 21, 40}), random.pick({16, 19}), 3, 3};
    const Dims input = {random.between(1, 2), filter[1], random.between(3, 10), random.between(3, 30)};
    // The transforms multiply by up to 5 on the way in and 8 on the way out, and the rounding errors with them.
    check_conv(conv, input, as_weights(random_array(filter, random)), random, 8);
  });
}

TEST(Conv, FourierTransformsMatchTheReference) {
  on_every_target(6, [](Random& random) {
    const Conv conv{{Window{}, Window{1, 1, random.between(0, 150), random.between(0, 9)}}};
    const int64_t columns = random.pick({3, 17});
    const Dims filter = {columns, columns == 3 ? 3 : 1, 1, random.pick({121, 128, 140})};
    const Dims input = {random.between(1, 2), filter[1], 1, random.pick({140, 700, 900})};
    check_conv(conv, input, as_weights(random_array(filter, random)), random);
  });
}

TEST(Conv, KeepsNanThroughAFusedClamp) {
  on_every_target(1, [](Random& random) {
    const Tensor x = array({1, 1, 1, 2}, {std::nan(""), 1});
    const auto clamped = [&](double bound) {
      const Tensor y = record(Conv{}, {x, random_array({16, 1, 1, 1}, random)});
      return elementwise(Op::Max, {y, parameter(bound, DType::Float32)});
    };
    const std::vector<double> y = values_of(clamped(2));
    for (size_t i = 0; i < y.size(); ++i) EXPECT_TRUE(i % 2 == 0 ? std::isnan(y[i]) : y[i] == 2);
    EXPECT_TRUE(std::ranges::all_of(values_of(clamped(std::nan(""))), [](double value) { return std::isnan(value); }));
  });
}

TEST(Lstm, MatchesTheReference) {
  on_every_target(12, [](Random& random) {
    const DType dtype = some_float(random);
    const int64_t steps = random.between(0, 5);
    const int64_t batch = random.pick({1, 2, 7});
    const int64_t size = random.pick({1, 5, 16, 37});
    const bool reverse = random.coin();
    const Tensor gates = random_array({steps, batch, 4 * size}, random, dtype);
    const Tensor weights = random_array({size, 4 * size}, random, dtype);
    const Tensor h0 = random_array({batch, size}, random, dtype);
    const Tensor c0 = random_array({batch, size}, random, dtype);

    const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
    const std::vector<double> inputs = values_of(gates);
    std::vector<double> h = values_of(h0);
    std::vector<double> c = values_of(c0);
    std::vector<double> expected(steps * batch * size);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t t = reverse ? steps - 1 - i : i;
      const std::vector<double> sums = multiply(array({1, batch, size}, h, DType::Float64),
                                                weights.with_view(View::contiguous({1, size, 4 * size})));
      for (int64_t j = 0; j < batch * size; ++j) {
        const auto gate = [&](int64_t which) {
          const int64_t at = (j / size * 4 + which) * size + j % size;
          return sums[at] + inputs[t * batch * 4 * size + at];
        };
        c[j] = sigmoid(gate(1)) * c[j] + sigmoid(gate(0)) * std::tanh(gate(2));
        expected[t * batch * size + j] = h[j] = sigmoid(gate(3)) * std::tanh(c[j]);
      }
    }
    expected.insert(expected.end(), c.begin(), c.end());
    const Tensor y = record(Lstm{static_cast<int64_t>(reverse)},
                            {scrambled(gates, random), in_some_form(weights, random), scrambled(h0, random), c0});
    ASSERT_ALL_NEAR(values_of(y), expected, sum_tolerance(dtype, (steps + 1) * size));
  });
}

TEST(Correlate, MatchesTheReference) {
  on_every_target(40, [](Random& random) {
    const DType dtype = some_float(random);
    const bool is_depthwise = random.between(0, 2) == 0;
    const int64_t groups = is_depthwise ? random.pick({3, 16, 37}) : random.pick({1, 1, 2});
    const int64_t depth = is_depthwise ? 1 : random.pick({1, 3, 35});
    const int64_t columns = is_depthwise ? 1 : random.pick({2, 16, 70});
    Correlate correlate{{{}, groups}, {random.between(1, 3), random.between(1, 3)}, 1};
    for (Window& window : correlate.conv.window) {
      window = {random.between(1, 2), random.between(1, 2), random.between(0, 3), random.between(0, 2)};
    }
    const Dims in = {random.between(1, 2), groups * depth, random.between(5, 9),
                     depth * columns > 99 ? 5 : random.pick({6, 40})};
    const auto& [down, across] = correlate.conv.window;
    const Dims out = {in[0], groups * columns, down.output_size(in[2], correlate.kernel[0]),
                      across.output_size(in[3], correlate.kernel[1])};
    const int64_t rows = out[0] * out[2];
    correlate.parts = random.between(1, std::min<int64_t>(rows, 3));
    const Tensor x = random_array(in, random, dtype);
    const Tensor y = random_array(out, random, dtype);

    const std::vector<double> xs = values_of(x);
    const std::vector<double> ys = values_of(y);
    const auto sum_for = [&](int64_t part, int64_t tap, int64_t c, int64_t m) {
      const Window* windows = correlate.conv.window.data();
      double sum = 0;
      for (int64_t row = part * rows / correlate.parts; row < (part + 1) * rows / correlate.parts; ++row) {
        const int64_t n = row / out[2];
        const int64_t top =
            row % out[2] * windows[0].stride - windows[0].pad_before + tap / correlate.kernel[1] * windows[0].dilation;
        for (int64_t at = 0; at < out[3]; ++at) {
          const int64_t left =
              at * windows[1].stride - windows[1].pad_before + tap % correlate.kernel[1] * windows[1].dilation;
          if (top < 0 || top >= in[2] || left < 0 || left >= in[3]) continue;
          sum += xs[((n * in[1] + m / columns * depth + c) * in[2] + top) * in[3] + left] *
                 ys[((n * out[1] + m) * out[2] + row % out[2]) * out[3] + at];
        }
      }
      return sum;
    };
    const int64_t taps = correlate.kernel[0] * correlate.kernel[1];
    std::vector<double> expected(correlate.parts * taps * depth * out[1]);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      expected[i] = sum_for(i / out[1] / depth / taps, i / out[1] / depth % taps, i / out[1] % depth, i % out[1]);
    }
    ASSERT_ALL_NEAR(values_of(record(correlate, {in_some_form(x, random), in_some_form(y, random)})), expected,
                    sum_tolerance(dtype, rows * out[3]));
  });
}

}  // namespace
}  // namespace penlight::impl
