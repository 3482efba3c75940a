// Layers on bytes and on 16-bit floats, with numbers for which they are exact.

#include <gmock/gmock.h>

#include "backends/cpu/simd/simd.h"
#include "backends/layers.h"

namespace penlight::impl {
namespace {

using Op = ElementOp;

// Often at the ends of their range, where sums in 16 bits would saturate.
Tensor random_bytes(const Dims& sizes, DType dtype, Random& random) {
  std::vector<double> values(numel(sizes));
  const int64_t least = dtype == DType::Int8 ? -128 : 0;
  for (double& value : values) value = static_cast<double>(least + random.pick({0, 255, random.between(0, 255)}));
  return array(sizes, values, dtype);
}

// The steps of a quantized layer. Scales are powers of two and the bias is whole, so no step rounds.
void add_quantized(std::vector<Layer>& layers, const Layer& product, const Dims& by_channel, DType dtype,
                   Random& random) {
  const double least = dtype == DType::Int8 ? -128 : 0;
  const Tensor zero_point =
      random.coin() ? number(least + static_cast<double>(random.between(0, 255))) : random_bytes({}, dtype, random);
  const Tensor given = array({}, values_of(zero_point), zero_point.dtype());
  const double fixed = values_of(zero_point)[0];
  std::vector<double> powers(numel(by_channel));
  for (double& power : powers) power = std::ldexp(1, -static_cast<int>(random.between(8, 11)));
  const Tensor scales = array(by_channel, powers);
  const Tensor bias = array(by_channel, values_of(random_bytes(by_channel, DType::Int8, random)));
  const auto shift = static_cast<double>(random.between(1, 100));
  layers.emplace_back([=](const Tensor& x) {
    return elementwise(Op::Sub, {floats(x), given.dtype() == dtype ? floats(given) : number(fixed)});
  });
  layers.push_back(product);
  layers.emplace_back([=](const Tensor& x) { return elementwise(Op::Add, {elementwise(Op::Mul, {x, scales}), bias}); });
  layers.emplace_back([=](const Tensor& x) {
    const Tensor held =
        elementwise(Op::Min, {elementwise(Op::Max, {x, number(least - shift)}), number(least + 255 - shift)});
    return cast(elementwise(Op::Add, {elementwise(Op::Round, {held}), number(shift)}), dtype);
  });
  if (random.coin()) return;
  const Tensor bounds = array({2}, {20, 110}, dtype);
  layers.emplace_back([=](const Tensor& x) {
    return elementwise(Op::Min, {elementwise(Op::Max, {x, narrowed(bounds, 0, 0, 1)}), narrowed(bounds, 0, 1, 1)});
  });
}

int expected_of_int8(const std::string& target, int trials) {
  return runs_on_cpu() && std::ranges::find(cpu::supported_simd(), target, &cpu::Simd::name)->int8 != nullptr ? trials
                                                                                                              : 0;
}

TEST(Int8, ConvolutionsAreExact) {
  const Maker make = [](Random& random) {
    const DType dtype = random.coin() ? DType::UInt8 : DType::Int8;
    int64_t channels = random.pick({3, 8, 19});
    const Tensor input =
        random_bytes({random.between(1, 2), channels, random.between(5, 24), random.between(5, 9)}, dtype, random);
    std::vector<Layer> layers;
    for (int i = 0; i < 2; ++i) {
      const int64_t kind = random.between(0, 2);
      const int64_t kernel = kind == 0 ? 1 : random.pick({2, 3});
      const Conv conv{{window_around(kernel, random), window_around(kernel, random)}, kind == 1 ? channels : 1};
      const int64_t inputs = std::exchange(channels, kind == 1 ? channels : random.pick({2, 8, 21})) / conv.groups;
      const Tensor weights = as_weights(random_bytes({channels, inputs, kernel, kernel}, DType::Int8, random));
      add_quantized(
          layers,
          [=](const Tensor& x) {
            return record(conv, {x, floats(weights)});
          },
          {channels, 1, 1}, dtype, random);
    }
    return std::pair(input, layers);
  };
  for (const std::string& target : simd_targets()) {
    EXPECT_EQ(compare_with_single_steps(target, 16, make, 0, "conv(int8)+bias+clamp+narrow"),
              expected_of_int8(target, 16));
  }
}

TEST(Int8, MatrixProductsAreExact) {
  const Maker make = [](Random& random) {
    const DType dtype = random.coin() ? DType::UInt8 : DType::Int8;
    const int64_t rows = random.coin() ? random.between(1, 13) : 101;
    const int64_t depth = rows > 13 ? random.pick({1, 16}) : random.pick({7, 64, 203});
    const int64_t columns = random.coin() ? random.between(2, 70) : 130;
    const Tensor weights = as_weights(random_bytes({columns, depth}, DType::Int8, random));
    const Tensor halves = as_weights(array({columns, 1}, std::vector<double>(columns, 0.5)));
    const bool are_dequantized = random.coin();
    const Layer product = [=](const Tensor& x) {
      if (!are_dequantized) return record(MatMul{}, {x, permuted(floats(weights), {1, 0})});
      return record(MatMul{}, {elementwise(Op::Mul, {x, number(2)}),
                               permuted(elementwise(Op::Mul, {floats(weights), halves}), {1, 0})});
    };
    std::vector<Layer> layers;
    add_quantized(layers, product, {columns}, dtype, random);
    if (random.coin()) layers.resize(3);  // The result stays float32, as a dynamic layer's does.
    return std::pair(random_bytes({rows, depth}, dtype, random), layers);
  };
  for (const std::string& target : simd_targets()) {
    EXPECT_EQ(compare_with_single_steps(target, 20, make, 0, "matmul(int8)+bias"), expected_of_int8(target, 20));
  }
}

// Dequantizes with a power of two, so that nothing rounds.
Tensor real_values(const Tensor& bytes, double zero_point, double scale) {
  return elementwise(Op::Mul, {elementwise(Op::Sub, {floats(bytes), number(zero_point)}), number(scale)});
}

Layer quantizer(DType dtype, double zero_point, double scale) {
  return [=](const Tensor& x) {
    const double least = dtype == DType::Int8 ? -128 : 0;
    const Tensor steps = elementwise(Op::Mul, {x, number(1 / scale)});
    const Tensor held = elementwise(
        Op::Min, {elementwise(Op::Max, {steps, number(least - zero_point)}), number(least + 255 - zero_point)});
    return cast(elementwise(Op::Add, {elementwise(Op::Round, {held}), number(zero_point)}), dtype);
  };
}

Maker one_convolution(const std::function<std::pair<Conv, Dims>(Random&)>& choose) {
  return [=](Random& random) {
    const DType dtype = random.coin() ? DType::UInt8 : DType::Int8;
    const auto chosen = choose(random);
    const Dims& filter = chosen.second;
    const Tensor weights = as_weights(random_bytes(filter, DType::Int8, random));
    std::vector<Layer> layers;
    const Layer product = [=](const Tensor& x) { return record(chosen.first, {x, floats(weights)}); };
    add_quantized(layers, product, {filter[0], 1, 1}, dtype, random);
    const Dims sizes = {random.between(1, 2), chosen.first.groups * filter[1], random.between(3, 5),
                        random.between(3, 23)};
    return std::pair(random_bytes(sizes, dtype, random), layers);
  };
}

TEST(Int8, ThreeByThreeDepthwiseLayersAreExact) {
  const Maker make = one_convolution([](Random& random) {
    const auto window = [&] { return Window{random.between(1, 2), 1, random.between(0, 2), random.between(0, 2)}; };
    const int64_t channels = random.pick({16, 17, 32, 72, 100});
    return std::pair(Conv{{window(), window()}, channels}, Dims{channels, 1, 3, 3});
  });
  for (const std::string& target : simd_targets())
    EXPECT_EQ(compare_with_single_steps(target, 20, make, 0, "conv(int8)"), expected_of_int8(target, 20));
}

TEST(Int8, ConvolutionsInGroupsAreExact) {
  const Maker make = one_convolution([](Random& random) {
    const int64_t groups = random.between(2, 3);
    const int64_t kernel = random.pick({1, 3});
    return std::pair(Conv{{window_around(kernel, random), window_around(kernel, random)}, groups},
                     Dims{groups * random.pick({3, 8, 21}), random.pick({4, 5, 16}), kernel, kernel});
  });
  for (const std::string& target : simd_targets())
    EXPECT_EQ(compare_with_single_steps(target, 12, make, 0, "conv(int8)"), expected_of_int8(target, 12));
}

TEST(Int8, SumsAndChangesOfScaleAreOneKernel) {
  const Maker make = [](Random& random) {
    const DType dtype = random.coin() ? DType::UInt8 : DType::Int8;
    const Dims sizes = {2, random.between(1, 9), random.between(1, 40)};
    const auto zero_point = [&] { return static_cast<double>(random.between(1, 100)); };
    std::vector<Layer> layers = {[zero = zero_point()](const Tensor& x) { return real_values(x, zero, 0.25); }};
    if (random.coin()) {
      layers.emplace_back(
          [other = scrambled(random_bytes(sizes, dtype, random), random), zero = zero_point()](const Tensor& x) {
            return elementwise(Op::Add, {x, real_values(other, zero, 0.125)});
          });
    }
    if (random.coin()) layers.emplace_back([](const Tensor& x) { return elementwise(Op::Max, {x, number(0)}); });
    layers.push_back(quantizer(random.coin() ? DType::UInt8 : DType::Int8, zero_point(), 0.5));
    return std::pair(scrambled(random_bytes(sizes, dtype, random), random), layers);
  };
  for (const std::string& target : simd_targets())
    EXPECT_EQ(compare_with_single_steps(target, 16, make, 0, "requantize"), runs_on_cpu() ? 16 : 0);
}

TEST(Int8, StaysInBytesThroughClampsPoolsAndJoins) {
  for (const std::string& target : simd_targets()) {
    for (const DType dtype : {DType::UInt8, DType::Int8}) {
      TestRuntime runtime(target);
      Random random(1);
      const std::array bytes = {random_bytes({2, 37, 6, 7}, dtype, random), random_bytes({2, 5, 6, 7}, dtype, random)};
      const auto result = [&](double scale, bool is_stepwise) {
        Tensor x = record(Concat{1}, {real_values(bytes[0], 9, 0.5), real_values(bytes[1], 9, 0.5)});
        x = record(Pool{Pool::Kind::Max, {3, 3}, {Window{2, 1, 1, 1}, Window{2, 1, 1, 1}}}, {x});
        x = elementwise(Op::Min, {elementwise(Op::Max, {x, number(0)}), number(56)});
        if (is_stepwise) runtime.flush();
        return quantizer(dtype, 9, scale)(x);
      };
      runtime.flush();
      const Tensor kept = result(0.5, false);
      const std::vector<std::string> kernels = runtime.flush();
      if (runs_on_cpu()) {
        EXPECT_THAT(kernels, testing::Each(testing::Not(testing::ContainsRegex("mul|round|requantize"))));
      }
      EXPECT_EQ(values_of(kept), values_of(result(0.5, true)));
      // The same tape with another scale must not get that plan.
      EXPECT_EQ(values_of(result(0.3, false)), values_of(result(0.3, true)));
    }
  }
}

// Mostly zeros, so that every sum of a layer is a whole number that 8 bits hold.
Tensor few_ones(const Dims& sizes, Random& random) {
  std::vector<double> values(numel(sizes));
  for (double& value : values) value = static_cast<double>(random.pick({-1, 0, 0, 0, 1}));
  return array(sizes, values);
}

Tensor with_bias_and_bounds(const Tensor& sums, const Tensor& bias) {
  return elementwise(Op::Min, {elementwise(Op::Max, {elementwise(Op::Add, {sums, bias}), number(-2)}), number(3)});
}

// With and without 16-bit arithmetic, which only a target that has it may use.
void expect_exact_in_halves(int trials, const Maker& make) {
  for (const std::string& target : simd_targets()) {
    const bool has_halves = std::ranges::find(cpu::supported_simd(), target, &cpu::Simd::name)->halves != nullptr;
    for (int seed = 0; seed < (has_halves ? trials : 1) && !testing::Test::HasFailure(); ++seed) {
      SCOPED_TRACE(target + ", seed " + std::to_string(seed));
      const auto run = [&](bool is_asked) {
        TestRuntime runtime(target, seed % 2 == 0 ? 1 : 3, {}, seed % 3 == 2 ? kTinyCaches : Caches(), Quantize::None,
                            is_asked);
        Random random(seed);
        auto [x, layers] = make(random);
        for (const Layer& layer : layers) x = layer(x);
        const bool is_used = std::ranges::any_of(
            runtime.flush(), [](const std::string& name) { return name.find("float16)") != name.npos; });
        EXPECT_EQ(is_used, is_asked && has_halves && runs_on_cpu());
        return values_of(x);
      };
      ASSERT_ALL_NEAR(run(true), run(false), 0);
    }
  }
}

TEST(HalfArithmetic, MatrixProductsAreExactOnSmallIntegers) {
  expect_exact_in_halves(16, [](Random& random) {
    int64_t width = random.pick({1, 7, 64, 301});
    const Tensor input = scrambled(few_ones({random.pick({1, 2, 13, 70}), width}, random), random);
    std::vector<Layer> layers;
    for (int i = 0; i < 2; ++i) {
      const int64_t depth = std::exchange(width, random.pick({16, 21, 70}));
      const DType stored = random.coin() ? DType::Float32 : random.coin() ? DType::Float16 : DType::BFloat16;
      const Tensor weights = as_weights(cast(few_ones({width, depth}, random), stored));
      layers.emplace_back([weights, bias = few_ones({width}, random)](const Tensor& x) {
        return with_bias_and_bounds(record(MatMul{}, {x, permuted(floats(weights), {1, 0})}), bias);
      });
    }
    return std::pair(input, layers);
  });
}

TEST(HalfArithmetic, InvertedResidualsAreExactOnSmallIntegers) {
  expect_exact_in_halves(16, [](Random& random) {
    int64_t channels = random.pick({3, 16});
    const Tensor input =
        few_ones({random.between(1, 2), channels, random.between(5, 12), random.between(5, 17)}, random);
    std::vector<Layer> layers;
    const auto add = [&](const Conv& conv, int64_t outputs, int64_t kernel) {
      const Dims filter = {outputs, std::exchange(channels, outputs) / conv.groups, kernel, kernel};
      layers.emplace_back([conv, weights = as_weights(few_ones(filter, random)),
                           bias = few_ones({outputs, 1, 1}, random)](const Tensor& x) {
        return with_bias_and_bounds(record(conv, {x, weights}), bias);
      });
    };
    const int64_t kernel = random.between(1, 3);
    add({{window_around(kernel, random), window_around(kernel, random)}}, random.pick({16, 19, 40}), kernel);
    add({{window_around(3, random), window_around(3, random)}, channels}, channels, 3);
    add({}, random.pick({16, 21}), 1);
    return std::pair(input, layers);
  });
}

}  // namespace
}  // namespace penlight::impl
