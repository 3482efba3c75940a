// Each fused kernel against its decomposition, and weights in their stored forms against the same numbers as floats.

#include <gmock/gmock.h>

#include "backends/kernel_test.h"
#include "core/half.h"
#include "ops/fused/fused.h"
#include "support/model_fixture.h"

namespace penlight::impl {
namespace {

using Hiding = Attention::Hiding;

Tensor expanded(const Tensor& x, const Dims& sizes) { return x.with_view(x.view().broadcast_to(sizes)); }

Tensor random_integers(const Dims& sizes, int64_t least, int64_t most, DType dtype, Random& random) {
  std::vector<double> values(numel(sizes));
  for (double& value : values) value = static_cast<double>(random.between(least, most));
  return array(sizes, values, dtype);
}

Tensor random_mask(Hiding how, const Dims& sizes, Random& random) {
  std::vector<double> values = random.numbers(numel(sizes));
  const int64_t keys = sizes.back();
  for (int64_t row = 0; row < std::ssize(values); row += keys) {
    const int64_t visible = random.between(0, keys);
    for (int64_t key = 0; key < keys; ++key) {
      const bool is_hidden = key >= visible || random.between(0, 5) == 0;
      if (how == Hiding::Replaces) values[row + key] = is_hidden ? 0 : 1;
      if (how == Hiding::Adds && is_hidden) values[row + key] = -kInfinity;
    }
  }
  return scrambled(array(sizes, values, how == Hiding::Adds ? DType::Float32 : DType::Bool), random);
}

TEST(Fused, AttentionIsItsDecomposition) {
  on_every_target(40, [](Random& random) {
    const int64_t heads = random.between(1, 2);
    const int64_t group = random.pick({1, 3});
    const int64_t queries = random.pick({1, 2, 7, 53});
    const int64_t capacity = random.pick({1, 5, 70, 135});
    const int64_t depth = random.pick({1, 8, 19});
    const int64_t width = random.pick({3, 16, 70});
    const auto hiding = [&] { return static_cast<Hiding>(random.between(0, 2)); };
    const Attention attention{hiding(), hiding(), random.between(0, 1)};
    const auto dtype =
        static_cast<DType>(random.pick({static_cast<int>(DType::Float32), static_cast<int>(DType::Float32),
                                        static_cast<int>(DType::Float16), static_cast<int>(DType::BFloat16)}));
    const auto shared = [&](int64_t columns) {
      const Tensor x = random_array({heads, 1, capacity, columns}, random, dtype);
      return expanded(random.coin() ? scrambled(x, random) : x, {heads, group, capacity, columns});
    };
    std::vector<Tensor> operands = {scrambled(random_array({heads, group, queries, depth}, random), random),
                                    shared(depth), shared(width), parameter(0.4, DType::Float32),
                                    parameter(random.between(1, capacity), DType::Int64)};
    if (attention.mask != Hiding::None)
      operands.push_back(expanded(random_mask(attention.mask, {heads, 1, random.pick({1, queries}), capacity}, random),
                                  {heads, group, queries, capacity}));
    ASSERT_ALL_NEAR(values_of(record(attention, operands)), values_of(decompose(attention, operands)),
                    sum_tolerance(DType::Float32, depth + 8));
  });
}

TEST(Fused, AttentionLetsAHiddenNanSpreadAsItsDecompositionDoes) {
  on_every_target(12, [](Random& random) {
    const int64_t queries = random.pick({1, 20});
    std::array<std::vector<double>, 2> numbers = {random.numbers(20 * 4), random.numbers(20 * 4)};
    numbers[random.between(0, 1)][random.between(40, 79)] = kNan;
    const std::vector<Tensor> operands = {random_array({queries, 4}, random), array({20, 4}, numbers[0]),
                                          array({20, 4}, numbers[1]), parameter(1, DType::Float32),
                                          parameter(20, DType::Int64)};
    const Attention attention{.later_keys = random.coin() ? Hiding::Adds : Hiding::Replaces};
    ASSERT_ALL_NEAR(values_of(record(attention, operands)), values_of(decompose(attention, operands)), 1e-5);
  });
}

TEST(Fused, AGruIsItsDecomposition) {
  on_every_target(9, [](Random& random) {
    const int64_t batch = random.between(1, 3);
    const int64_t hidden = random.pick({1, 7, 20});
    const std::vector<Tensor> operands = {random_array({random.between(1, 4), batch, 3 * hidden}, random),
                                          as_weights(random_array({hidden, 3 * hidden}, random)),
                                          random_array({3 * hidden}, random), random_array({batch, hidden}, random)};
    const Gru gru{random.between(0, 1)};
    ASSERT_ALL_NEAR(values_of(record(gru, operands)), values_of(decompose(gru, operands)),
                    4 * sum_tolerance(DType::Float32, hidden));
  });
}

TEST(Fused, ResamplingIsItsDecomposition) {
  on_every_target(60, [](Random& random) {
    const Dims sizes = {random.between(1, 2), random.pick({1, 4, 21}), random.between(1, 6), random.pick({1, 3, 8})};
    const Resample resample{random.between(0, 3), random.between(0, 1)};
    const Dims table = {random.pick({1, 1, 2, 5}), random.between(1, 9)};
    const int64_t last = sizes[resample.axis] - 1 + resample.reads_past_end;
    std::vector<Tensor> operands = {scrambled(random_array(sizes, random), random),
                                    scrambled(random_integers(table, 0, last, DType::Int64, random), random)};
    if (table[0] > 1 || random.between(0, 1) == 0) operands.push_back(random_array(table, random));
    ASSERT_ALL_NEAR(values_of(record(resample, operands)), values_of(decompose(resample, operands)),
                    sum_tolerance(DType::Float32, table[0]));
  });
}

TEST(Fused, MovesAlongTwoAxesAreTheirDecompositions) {
  on_every_target(30, [](Random& random) {
    const Dims sizes = {random.between(1, 2), random.pick({1, 3, 21}), random.between(1, 6), random.pick({1, 5, 40})};
    Tensor fused = random.coin() ? random_array(sizes, random) : scrambled(random_array(sizes, random), random);
    Tensor spelled = fused;
    std::vector<std::pair<Resample, Tensor>> moves;
    for (const int64_t axis : random.coin() ? Dims{2, 3} : Dims{3, 2}) {
      const Resample move{axis, random.between(0, 1)};
      moves.emplace_back(move, random_integers({1, random.between(1, 45)}, 0, sizes[axis] - 1 + move.reads_past_end,
                                               DType::Int64, random));
    }
    for (const auto& [move, places] : moves) fused = record(move, {fused, places});
    const std::vector<double> got = values_of(fused);
    for (const auto& [move, places] : moves) spelled = decompose(move, std::vector{spelled, places});
    ASSERT_EQ(got, values_of(spelled));
  });
}

TEST(Fused, SamplingIsItsDecomposition) {
  on_every_target(24, [](Random& random) {
    const Dims sizes = {random.between(1, 2), random.pick({1, 3, 8, 21}), random.between(1, 6), random.between(1, 6)};
    const int64_t count = random.pick({1, 7, 90});
    const auto places = [&](int64_t size) {
      std::vector<double> values = random.numbers(sizes[0] * count);
      for (double& value : values) {
        const std::array odd = {std::round(value * 3), 1e30, -3e9, kInfinity, kNan};
        value = random.between(0, 7) == 0 ? odd[random.between(0, 4)] : value * static_cast<double>(size + 1);
      }
      return scrambled(array({sizes[0], count}, values), random);
    };
    const std::vector<Tensor> operands = {scrambled(random_array(sizes, random), random), places(sizes[2]),
                                          places(sizes[3])};
    ASSERT_ALL_NEAR(values_of(record_fused(Sample{}, operands)), values_of(decompose(Sample{}, operands)),
                    sum_tolerance(DType::Float32, 4));
  });
}

TEST(Fused, BagsAreTheirDecomposition) {
  on_every_target(16, [](Random& random) {
    const int64_t count = random.pick({1, 9, 100});
    std::vector<double> starts = {0};
    for (int64_t more = random.between(0, 5); more > 0; --more)
      starts.push_back(static_cast<double>(random.between(0, count)));
    std::ranges::sort(starts);
    const Bags bags{random.between(0, 1)};
    std::vector<Tensor> operands = {scrambled(random_array({11, random.pick({1, 16, 70})}, random), random),
                                    random_integers({count}, 0, 10, DType::Int64, random),
                                    array({std::ssize(starts)}, starts, DType::Int64)};
    if (bags.averages == 0 && random.coin()) operands.push_back(random_array({count}, random));
    ASSERT_ALL_NEAR(values_of(record_fused(bags, operands)), values_of(decompose(bags, operands)),
                    sum_tolerance(DType::Float32, count));
  });
}

TEST(Fused, BagsRefuseARowThatTheTableLacks) {
  const TestRuntime runtime;
  Random random(1);
  const std::vector<Tensor> operands = {random_array({4, 3}, random), array({2}, {1, 4}, DType::Int64),
                                        array({1}, {0}, DType::Int64)};
  EXPECT_THAT([&] { values_of(record_fused(Bags{0}, operands)); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("index 4 is out of range")));
}

TEST(Fused, AddingNarrowNumbersByIndexIsItsDecomposition) {
  on_every_target(12, [](Random& random) {
    constexpr std::array kNarrow = {DType::Int8,  DType::UInt8,   DType::Int16,
                                    DType::Int32, DType::Float16, DType::BFloat16};
    const DType dtype = kNarrow[random.between(0, kNarrow.size() - 1)];
    // The bytes wrap around, and the floats stay exact.
    const int64_t most = size_of(dtype) == 1 ? 127 : 20;
    const int64_t least = dtype == DType::UInt8 ? 0 : -most;
    const std::vector<Tensor> operands = {random_integers({4, 3}, least, most, dtype, random),
                                          random_integers({7, 3}, 0, 3, DType::Int64, random),
                                          random_integers({7, 3}, least, most, dtype, random)};
    const Scatter scatter{0, Scatter::Combine::Add};
    ASSERT_EQ(values_of(record(scatter, operands)), values_of(decompose(scatter, operands)));
  });
}

TEST(Fused, AProductWithQuantizedWeightsIsItsDecomposition) {
  on_every_target(24, [](Random& random) {
    const Quantized how{Quantized::Kind::Weights, random.pick({8, 4, 2}), random.between(0, 2),
                        static_cast<Quantized::Shift>(random.between(0, 2))};
    const int64_t groups = random.between(1, 3);
    const int64_t depth = groups * random.pick({4, 12, 40});
    const int64_t columns = random.pick({1, 9, 150});
    const Tensor codes = as_weights(
        random_integers({columns, depth * how.bits / 8}, 0, random.pick({3, 15, 255}), DType::UInt8, random));
    std::vector<Tensor> operands = {random_array({random.pick({1, 1, 2, 9}), depth}, random), permuted(codes, {1, 0}),
                                    as_weights(random_array({groups, columns}, random))};
    if (how.shift != Quantized::Shift::None)
      operands.push_back(as_weights(random_array({groups, columns}, random, DType::BFloat16)));
    const std::vector<double> fused = values_of(record_fused(MatMul{how}, operands));
    operands[1] = scrambled(operands[1], random);  // No pass fuses a variable again.
    ASSERT_ALL_NEAR(fused, values_of(decompose(MatMul{how}, operands)), 256 * sum_tolerance(DType::Float32, depth));
  });
}

// Runs `layer` on weights that `widen` makes of constants, and on the same numbers as a variable of float32.
template <class Widen, class Layer>
void expect_stored_form(TestRuntime& runtime, const Widen& widen, const Layer& layer, const std::string& kernel,
                        double tolerance) {
  const Dims sizes = widen().sizes();
  const std::vector<double> expected = values_of(layer(array(sizes, values_of(widen()))));
  const Tensor result = layer(widen());
  const std::vector<std::string> kernels = runtime.flush();
  if (test::tested_device() == Device::Cpu) {
    EXPECT_THAT(kernels, testing::Contains(testing::HasSubstr(kernel)));
  }
  ASSERT_ALL_NEAR(values_of(result), expected, tolerance);
}

TEST(StoredWeights, AreReadAsSixteenBitsByProductsConvolutionsAndRecurrences) {
  for (const std::string& target : simd_targets()) {
    for (const DType dtype : {DType::Float16, DType::BFloat16}) {
      TestRuntime runtime(target, 2, {}, dtype == DType::Float16 ? kTinyCaches : Caches());
      Random random(1);
      const std::string form = fmt::format("({} weights)", dtype);
      const auto check = [&](const Dims& sizes, const auto& layer, const std::string& name) {
        const Tensor stored = as_weights(random_array(sizes, random, dtype));
        expect_stored_form(
            runtime, [&] { return cast(stored, DType::Float32); }, layer, name + form, 1e-4);
      };
      for (const int64_t rows : {1, 2, 13}) {
        const Tensor x = random_array({rows, 37}, random);
        check(
            {141, 37},
            [&](const Tensor& w) {
              return record(MatMul{}, {x, permuted(w, {1, 0})});
            },
            "matmul");
      }
      const Tensor batch = random_array({3, 2, 5}, random);
      check(
          {3, 5, 9},
          [&](const Tensor& w) {
            return record(MatMul{}, {batch, w});
          },
          "matmul");
      const Tensor picture = random_array({1, 6, 5, 4}, random);
      check(
          {10, 3, 3, 2},
          [&](const Tensor& w) {
            return record(Conv{{Window{1, 1, 1, 1}, Window{}}, 2}, {picture, w});
          },
          "conv");
      const Tensor gates = random_array({3, 1, 20}, random);
      const Tensor state = random_array({1, 5}, random);
      check(
          {5, 20},
          [&](const Tensor& w) {
            return record(Lstm{0}, {gates, w, state, state});
          },
          "lstm");
    }
  }
}

TEST(StoredWeights, TakeTheBitsThatTheirIntegersNeed) {
  for (const std::string& target : simd_targets()) {
    for (const int64_t bits : {8, 4, 2}) {
      TestRuntime runtime(target);
      Random random(bits);
      const Tensor codes =
          as_weights(random_integers({144, 2, 64}, -(1 << (bits - 1)), (1 << (bits - 1)) - 1, DType::Int8, random));
      const Tensor scales = as_weights(random_array({144, 2, 1}, random));
      const Tensor zero_points = as_weights(random_integers({144, 2, 1}, -1, 1, DType::Int8, random));
      const auto dequantized = [&] {
        const Tensor centered =
            elementwise(ElementOp::Sub, {cast(codes, DType::Float32), cast(zero_points, DType::Float32)});
        return elementwise(ElementOp::Mul, {centered, scales}).with_view(View::contiguous({144, 128}));
      };
      for (const int64_t rows : {1, 7}) {
        const Tensor x = random_array({rows, 128}, random);
        const auto product = [&](const Tensor& w) { return record(MatMul{}, {x, permuted(w, {1, 0})}); };
        expect_stored_form(runtime, dequantized, product, fmt::format("matmul(int{} weights)", bits),
                           128 * sum_tolerance(DType::Float32, 128));
      }
      if (test::tested_device() == Device::Cpu) {
        EXPECT_EQ(runtime.planner().statistics().folded_bytes, 144 * (128 * bits / 8 + 2 * 2 * sizeof(float)));
      }
      const Tensor ids = expanded(array({3, 1}, {5, 143, 0}, DType::Int64), {3, 128});
      expect_stored_form(
          runtime, dequantized,
          [&](const Tensor& w) {
            return record(Gather{0}, {w, ids});
          },
          "gather", 0);
    }
  }
}

TEST(StoredWeights, SixteenBitFloatsConvertAsTheScalarCodeDoes) {
  std::vector<double> every;
  for (uint32_t bits = 0; bits < 1 << 16; bits += 61) every.push_back(Float16{static_cast<uint16_t>(bits)}.widened());
  for (size_t i = 0, count = every.size(); i < count; ++i)
    every.push_back(static_cast<float>(every[i] * (1 + 0x1p-11)));
  every.insert(every.end(), {65519.996, 65520, -1e30, 0x1p-25, 0x1.8p-24, 0x1.02p0, 0x1.01p0, 0x1.03p0, 3.4e38,
                             kInfinity, -kInfinity, kNan});
  for (const std::string& target : simd_targets()) {
    const TestRuntime runtime(target);
    const Tensor floats = array({std::ssize(every)}, every);
    for (const DType dtype : {DType::Float16, DType::BFloat16}) {
      std::vector<double> expected = values_of(floats);
      for (double& value : expected) {
        const auto narrow = static_cast<float>(value);
        value = dtype == DType::Float16 ? Float16::from(narrow).widened() : BFloat16::from(narrow).widened();
      }
      const Tensor halves = cast(floats, dtype);
      ASSERT_ALL_NEAR(values_of(halves), expected, 0);
      ASSERT_ALL_NEAR(values_of(cast(halves, DType::Float32)), expected, 0);
    }
  }
}

}  // namespace
}  // namespace penlight::impl
