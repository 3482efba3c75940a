// Elementwise chains, copies and indexing.

#include <algorithm>
#include <bit>
#include <numbers>

#include "backends/cpu/movement/strided.h"
#include "backends/kernel_test.h"
#include "support/model_fixture.h"

namespace penlight::impl {
namespace {

using Op = ElementOp;
using Values = std::vector<double>;

Values special_values() {
  return {0, -0.0, 1e-20F, -1e-3F, 0.5, -1, 3, -3, 20, -20, 88, 89, -110, 1e30F, kInfinity, -kInfinity, kNan};
}

TEST(Elementwise, UnaryFunctionsMatchTheMathsLibrary) {
  struct Row {
    Op op;
    double (*function)(double);
    double absolute;  // Allowed on top of a relative error, where the result comes from a difference.
  };
  const std::vector<Row> rows = {
      {Op::Neg, [](double x) { return -x; }, 0},
      {Op::Abs, [](double x) { return std::abs(x); }, 0},
      {Op::Floor, [](double x) { return std::floor(x); }, 0},
      {Op::Round, [](double x) { return std::nearbyint(x); }, 0},
      {Op::Sqrt, [](double x) { return std::sqrt(x); }, 0},
      {Op::Exp, [](double x) { return std::exp(x); }, 0},
      {Op::Log, [](double x) { return std::log(x); }, 0},
      {Op::Tanh, [](double x) { return std::tanh(x); }, 0},
      {Op::Sin, [](double x) { return std::sin(x); }, 0},
      {Op::Sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 0},
      {Op::Silu, [](double x) { return x / (1 + std::exp(-x)); }, 0},
      {Op::Hardswish, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }, 0},
      {Op::Gelu, [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }, 4e-7},
      {Op::GeluTanh, [](double x) { return x * (1 + std::tanh(0.7978845608 * (x + 0.044715 * x * x * x))) / 2; }, 4e-7},
  };
  on_every_target(1, [&](Random& random) {
    Values inputs = special_values();
    inputs.insert(inputs.end(), {1.5, 2.5, -0.5, 0.49999997F, 8388609});
    for (const double x : random.numbers(600)) inputs.push_back(8 * x);
    for (const Row& row : rows) {
      const Values got = values_of(elementwise(row.op, {array({std::ssize(inputs)}, inputs)}));
      for (size_t i = 0; i < inputs.size(); ++i) {
        const double exact = row.function(inputs[i]);
        const double expected = exact > std::numeric_limits<float>::max() ? kInfinity : exact;
        const double tolerance = std::isfinite(expected) ? 5e-7 * std::abs(expected) + row.absolute + 1e-36 : 0;
        ASSERT_EQ(first_mismatch({got[i]}, {expected}, tolerance), -1)
            << name_of(row.op) << " of " << inputs[i] << " is " << got[i] << ", not " << expected;
      }
    }
  });
}

TEST(Elementwise, BinaryFunctionsAreExactOnSpecialValues) {
  const std::vector<std::pair<Op, float (*)(float, float)>> rows = {
      {Op::Add, [](float a, float b) { return a + b; }},
      {Op::Sub, [](float a, float b) { return a - b; }},
      {Op::Mul, [](float a, float b) { return a * b; }},
      {Op::Div, [](float a, float b) { return a / b; }},
      {Op::Max, [](float a, float b) { return std::isnan(a) || std::isnan(b) ? NAN : std::max(a, b); }},
      {Op::Min, [](float a, float b) { return std::isnan(a) || std::isnan(b) ? NAN : std::min(a, b); }},
      {Op::Equal, [](float a, float b) { return a == b ? 1.0F : 0.0F; }},
      {Op::NotEqual, [](float a, float b) { return a != b ? 1.0F : 0.0F; }},
      {Op::Less, [](float a, float b) { return a < b ? 1.0F : 0.0F; }},
      {Op::LessEqual, [](float a, float b) { return a <= b ? 1.0F : 0.0F; }},
  };
  on_every_target(1, [&](Random& /*random*/) {
    const Values values = special_values();
    for (const auto& [op, function] : rows) {
      SCOPED_TRACE(name_of(op));
      Values expected;
      for (const double a : values) {
        for (const double b : values) expected.push_back(function(static_cast<float>(a), static_cast<float>(b)));
      }
      const Tensor y = elementwise(op, {array({std::ssize(values), 1}, values), array({std::ssize(values)}, values)});
      Values got = values_of(y);
      // Vulkan lets a GPU give zero for a subnormal number, and NVIDIA's do.
      for (size_t i = 0; i < got.size() && test::tested_device() != Device::Cpu; ++i) {
        if (got[i] == 0 && std::fpclassify(static_cast<float>(expected[i])) == FP_SUBNORMAL) got[i] = expected[i];
      }
      ASSERT_ALL_NEAR(got, expected, 0);
    }
  });
}

// The maths library's float64 results, rounded, are the reference.
TEST(Elementwise, RarerFunctionsAreRightToTheLastBitOrTheNext) {
  if (test::tested_device() != Device::Cpu) return;  // The shaders have a test of their own.
  on_every_target(1, [](Random& random) {
    const auto numbers = [&](size_t repeats, size_t turns) {
      Values values;
      const Values special = special_values();
      for (size_t i = 0; i < special.size() * special.size(); ++i) values.push_back(special[i / repeats % turns]);
      for (const double x : random.numbers(3001)) {
        const double scaled =
            std::ldexp(x, static_cast<int>(random.coin() ? random.between(-3, 7) : random.between(-140, 60)));
        values.push_back(random.between(0, 5) == 0 ? std::round(scaled) : scaled);
      }
      return array({std::ssize(values)}, values);
    };
    const size_t count = special_values().size();
    for (const Op op : {Op::Sign, Op::Ceil, Op::Trunc, Op::Expm1,    Op::Log1p,     Op::Log2,  Op::Log10, Op::Sin,
                        Op::Cos,  Op::Tan,  Op::Asin,  Op::Acos,     Op::Atan,      Op::Atan2, Op::Sinh,  Op::Cosh,
                        Op::Erf,  Op::Pow,  Op::Hypot, Op::FloorDiv, Op::Remainder, Op::Fmod}) {
      const Tensor x = numbers(1, count);
      const Tensor y = numbers(count, count);
      const auto in = [&](DType dtype) {
        const Tensor a = cast(x, dtype);
        return values_of(
            cast(arity_of(op) == 1 ? elementwise(op, {a}) : elementwise(op, {a, cast(y, dtype)}), DType::Float32));
      };
      const Values got = in(DType::Float32);
      const Values expected = in(DType::Float64);
      int64_t inexact = 0;
      for (size_t i = 0; i < got.size(); ++i) {
        if (std::isnan(got[i]) && std::isnan(expected[i])) continue;
        const int64_t apart = int64_t{std::bit_cast<int32_t>(static_cast<float>(got[i]))} -
                              std::bit_cast<int32_t>(static_cast<float>(expected[i]));
        ASSERT_LE(std::abs(apart), 1) << name_of(op) << " of " << values_of(x)[i] << " and " << values_of(y)[i];
        inexact += std::abs(apart);
      }
      EXPECT_LE(inexact, op >= Op::FloorDiv && op <= Op::Fmod ? 0 : 30) << name_of(op);
    }
  });
}

TEST(Elementwise, NarrowIntegersAgreeWithInt64) {
  on_every_target(1, [](Random& random) {
    for (const DType dtype : {DType::Bool, DType::UInt8, DType::Int8, DType::Int16, DType::Int32}) {
      const auto numbers = [&] {
        Values values(139);
        for (double& value : values)
          value = static_cast<double>(random.between(INT32_MIN, INT32_MAX) >> random.between(0, 31));
        return array({139}, values, dtype);
      };
      const Tensor x = numbers();
      const Tensor y = numbers();
      const auto wide = [](const Tensor& narrow) { return cast(narrow, DType::Int64); };
      EXPECT_EQ(values_of(cast(x, DType::Float32)), values_of(cast(wide(x), DType::Float32)));
      for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Max, Op::Min, Op::And, Op::Or, Op::Xor, Op::ShiftLeft,
                          Op::ShiftRight, Op::Equal, Op::NotEqual, Op::Less, Op::LessEqual}) {
        if (!accepts(op, dtype)) continue;
        const Tensor got = elementwise(op, {x, y});
        EXPECT_EQ(values_of(got), values_of(cast(elementwise(op, {wide(x), wide(y)}), got.dtype())))
            << name_of(op) << " of " << to_string(x);
      }
    }
  });
}

// 32-bit NEON takes these for zero.
TEST(Elementwise, SubnormalNumbersKeepTheirValues) {
  if (test::tested_device() != Device::Cpu) return;  // Vulkan makes no such promise.
  on_every_target(1, [](Random& /*random*/) {
    const Tensor tiny = array({40}, Values(40, 0x1p-140));
    ASSERT_ALL_NEAR(values_of(elementwise(Op::Add, {tiny, tiny})), Values(40, 0x1p-139), 0);
    ASSERT_ALL_NEAR(values_of(elementwise(Op::Div, {tiny, tiny})), Values(40, 1), 0);
    ASSERT_ALL_NEAR(values_of(elementwise(Op::Less, {array({1}, {0}), tiny})), Values(40, 1), 0);
    ASSERT_ALL_NEAR(values_of(elementwise(Op::Log, {tiny})), Values(40, -140 * std::numbers::ln2), 1e-4);
    const Tensor small = array({40}, Values(40, 0x1p-70));
    ASSERT_ALL_NEAR(values_of(elementwise(Op::Mul, {small, small})), Values(40, 0x1p-140), 0);
  });
}

TEST(Elementwise, ChainsBroadcastAndMixDtypes) {
  on_every_target(30, [](Random& random) {
    const Dims sizes = {random.between(1, 40), random.between(1, 5), random.pick({1, 3, 32, 130})};
    std::vector<Tensor> operands;
    std::vector<Values> values;
    for (int i = 0; i < 3; ++i) {
      Dims own = sizes;
      for (int64_t& size : own) size = random.between(0, 2) == 0 ? 1 : size;
      const Tensor x = random_array(own, random);
      const Tensor placed = random.coin() ? x : scrambled(x, random);
      operands.push_back(placed.with_view(placed.view().broadcast_to(sizes)));
      const Values dense = values_of(x);
      const Dims strides = x.view().broadcast_to(sizes).strides;
      values.emplace_back();
      for (int64_t j = 0; j < numel(sizes); ++j) values.back().push_back(dense[cpu::offset_at(sizes, strides, j)]);
    }
    Values expected;
    for (size_t i = 0; i < values[0].size(); ++i) {
      expected.push_back(std::trunc(100 * (values[0][i] < values[1][i] ? values[2][i] : values[0][i] - values[1][i])));
    }
    Tensor y = elementwise(Op::Select, {elementwise(Op::Less, {operands[0], operands[1]}), operands[2],
                                        elementwise(Op::Sub, {operands[0], operands[1]})});
    y = cast(elementwise(Op::Mul, {cast(y, DType::Float64), parameter(100, DType::Float64)}), DType::Int16);
    ASSERT_ALL_NEAR(values_of(y), expected, 0);
  });
}

TEST(Elementwise, CastsBetweenFloatsAndBytes) {
  on_every_target(1, [](Random& /*random*/) {
    Values floats = {kNan, 1e30F};
    for (int i = -1200; i < 1200; i += 7) floats.push_back(i / 4.0);
    for (const DType dtype : {DType::UInt8, DType::Int8}) {
      const Tensor bytes = cast(array({std::ssize(floats)}, floats), dtype);
      const Values expected = values_of(array({std::ssize(floats)}, floats, dtype));
      EXPECT_EQ(values_of(bytes), expected);
      EXPECT_EQ(values_of(cast(bytes, DType::Float32)), expected);
    }
  });
}

TEST(Elementwise, IntegersWrapAndFollowPython) {
  const TestRuntime runtime;
  const auto of = [](Op op, const Values& a, const Values& b, DType dtype = DType::Int64) {
    return values_of(elementwise(op, {array({std::ssize(a)}, a, dtype), array({std::ssize(b)}, b, dtype)}));
  };
  EXPECT_EQ(of(Op::Add, {200}, {100}, DType::UInt8), Values{44});
  EXPECT_EQ(of(Op::Div, {-7, 7, -0x1p63}, {2, -2, -1}), (Values{-3, -3, -0x1p63}));
  EXPECT_EQ(of(Op::FloorDiv, {-7, 7, 6}, {2, -2, -2}), (Values{-4, -4, -3}));
  EXPECT_EQ(of(Op::Remainder, {-7, 7}, {2, -2}), (Values{1, -1}));
  EXPECT_EQ(of(Op::Pow, {3, -1, 2}, {4, -3, -1}), (Values{81, -1, 0}));
  EXPECT_EQ(of(Op::ShiftLeft, {1, 1}, {3, 64}), (Values{8, 0}));
  EXPECT_EQ(of(Op::WrapIndex, {-1, 2}, {3}), (Values{2, 2}));
  EXPECT_THROW(of(Op::WrapIndex, {3}, {3}), Error);
  EXPECT_THROW(of(Op::Remainder, {1}, {0}), Error);
}

TEST(Copy, MovesAnyStridesAndSizes) {
  on_every_target(30, [](Random& random) {
    const Dims sizes = {random.between(1, 3), random.pick({1, 3, 70}), random.pick({1, 2, 45}), random.between(1, 9)};
    const auto dtype = static_cast<DType>(random.pick({0, 2, 6, 7}));
    Values values(numel(sizes));
    for (double& value : values) value = static_cast<double>(random.between(0, 255));
    const Tensor x = scrambled(array(sizes, values, dtype), random);
    const int axis = static_cast<int>(random.between(0, 3));
    const int64_t cut = random.between(0, sizes[axis]);
    const Tensor joined = record(Concat{axis}, {narrowed(x, axis, 0, cut), narrowed(x, axis, cut, sizes[axis] - cut)});
    const Tensor target = scrambled(array(sizes, Values(values.size()), dtype), random);
    write(target, copy_in_order(joined, random.permutation(4)));
    EXPECT_EQ(values_of(target), values);
  });
}

TEST(Indexing, GatherAndScatterMatchTheReference) {
  on_every_target(30, [](Random& random) {
    const Dims sizes = {random.between(1, 6), random.between(1, 6), random.between(1, 20)};
    const int axis = static_cast<int>(random.between(0, 2));
    Dims picked = sizes;
    picked[axis] = random.between(1, 8);
    Dims stored = picked;
    for (int dim = 0; dim < 3; ++dim) stored[dim] = dim != axis && random.coin() ? 1 : stored[dim];
    Values positions(numel(stored));
    for (double& position : positions) position = static_cast<double>(random.between(0, sizes[axis] - 1));
    Tensor index = array(stored, positions, DType::Int64);
    index = index.with_view(index.view().broadcast_to(picked));
    const Tensor x = random_array(sizes, random);
    const Tensor source = random_array(picked, random);

    const Values indices = values_of(index);
    const Values inputs = values_of(x);
    const Values sources = values_of(source);
    Dims others = x.strides();
    others[axis] = 0;
    Values gathered;
    Values replaced = inputs;
    Values added = inputs;
    for (int64_t i = 0; i < numel(picked); ++i) {
      const int64_t at = cpu::offset_at(picked, others, i) + static_cast<int64_t>(indices[i]) * x.strides()[axis];
      gathered.push_back(inputs[at]);
      replaced[at] = sources[i];
      added[at] += sources[i];
    }
    EXPECT_EQ(values_of(record(Gather{axis}, {scrambled(x, random), index})), gathered);
    EXPECT_EQ(values_of(record(Scatter{axis}, {scrambled(x, random), index, scrambled(source, random)})), replaced);
    EXPECT_EQ(values_of(record(Scatter{axis, Scatter::Combine::Add}, {x, index, source})), added);
  });
}

TEST(Indexing, RefusesAnIndexOutOfRange) {
  const TestRuntime runtime;
  for (const double position : {-1, 2}) {
    const Tensor index = array({1}, {position}, DType::Int64);
    EXPECT_THROW(values_of(record(Gather{0}, {array({2}, {1, 2}), index})), Error);
    EXPECT_THROW(values_of(record(Scatter{0}, {array({2}, {1, 2}), index, array({1}, {3})})), Error);
  }
}

}  // namespace
}  // namespace penlight::impl
