// Strips and a guarded softmax, against the same primitives run one at a time.

#include <gmock/gmock.h>

#include "backends/layers.h"

namespace penlight::impl {
namespace {

using Op = ElementOp;

Layer some_convolution(int64_t& channels, Random& random) {
  const int64_t kind = random.between(0, 2);
  const int64_t kernel = kind == 0 ? 1 : random.pick({2, 3, 3, 5});
  const Conv conv{{window_around(kernel, random), window_around(kernel, random)}, kind == 1 ? channels : 1};
  const int64_t inputs = channels / conv.groups;
  if (kind != 1) channels = kind == 0 ? random.pick({5, 16, 24}) : 4;
  const Tensor drawn = random_array({channels, inputs, kernel, kernel}, random);
  const Tensor weights = as_weights(elementwise(Op::Div, {drawn, number(static_cast<double>(inputs * kernel))}));
  const Tensor bias = random_array({channels, 1, 1}, random);
  return [=](const Tensor& x) { return elementwise(Op::Add, {record(conv, {x, weights}), bias}); };
}

TEST(Strips, OfConvolutionsAndPoolsChangeNoResult) {
  const Maker make = [](Random& random) {
    int64_t channels = random.pick({3, 8});
    const Tensor input =
        random_array({random.between(1, 2), channels, random.between(20, 45), random.between(7, 12)}, random);
    std::vector<Layer> layers;
    for (int i = 0; i < 3; ++i) {
      layers.push_back(some_convolution(channels, random));
      const Tensor gate = random_array({input.size(0), channels, 1, 1}, random);
      const Pool pool{
          random.coin() ? Pool::Kind::Max : Pool::Kind::Average, {3, 2}, {Window{2, 1, 1, 1}, Window{1, 1, 1, 0}}};
      const int64_t extra = random.between(0, 3);
      if (extra == 0) layers.emplace_back([=](const Tensor& x) { return elementwise(Op::Mul, {x, gate}); });
      if (extra == 1) layers.emplace_back([=](const Tensor& x) { return record(pool, {x}); });
    }
    return std::pair(input, layers);
  };
  for (const std::string& target : simd_targets()) {
    EXPECT_GE(compare_with_single_steps(target, 12, make, 1e-5, " | "), runs_on_cpu() ? 8 : 0);
  }
}

TEST(Strips, OfAttentionChangeNoResult) {
  const Maker make = [](Random& random) {
    const int64_t heads = random.between(1, 3);
    const int64_t queries = random.between(150, 170);
    const int64_t keys = random.between(17, 40);
    const Tensor key = permuted(random_array({heads, keys, 8}, random), {0, 2, 1});
    const Tensor value = random_array({heads, keys, 5}, random);
    const Tensor mask = random_array({1, random.coin() ? queries : 1, keys}, random);
    const Tensor gain = random_array({5}, random);
    const std::vector<Layer> layers = {
        [=](const Tensor& x) {
          return record(MatMul{}, {x, key});
        },
        [=](const Tensor& x) {
          return elementwise(Op::Sub, {x, mask});
        },
        [](const Tensor& x) { return record(Softmax{0}, {x}); },
        [=](const Tensor& x) {
          return record(MatMul{}, {x, value});
        },
        [](const Tensor& x) { return record(Normalize{1}, {x}); },
        [=](const Tensor& x) {
          return elementwise(Op::Mul, {x, gain});
        },
    };
    return std::pair(permuted(random_array({queries, heads, 8}, random), {1, 0, 2}), layers);
  };
  for (const std::string& target : simd_targets()) {
    EXPECT_EQ(compare_with_single_steps(target, 4, make, 1e-5, "matmul | sub | softmax | matmul"),
              runs_on_cpu() ? 4 : 0);
  }
}

TEST(Strips, FollowAFourierTransform) {
  const Maker make = [](Random& random) {
    const Tensor weights = as_weights(random_array({3, 1, 1, 128}, random));
    const Pool pool{Pool::Kind::Max, {1, 5}, {Window{}, Window{5, 1, 1, 1}}};
    const std::vector<Layer> layers = {[=](const Tensor& x) {
                                         return record(Conv{}, {x, weights});
                                       },
                                       [=](const Tensor& x) { return record(pool, {x}); }};
    return std::pair(random_array({6, 1, 1, 640}, random), layers);
  };
  for (const std::string& target : simd_targets()) {
    EXPECT_EQ(compare_with_single_steps(target, 2, make, 1e-5, "conv | pool"), runs_on_cpu() ? 2 : 0);
  }
}

TEST(Softmax, ZeroesMaskedRowsInOneKernel) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  const auto count = [](const Tensor& marks) {
    return record(Reduce{Reduction::Sum, 1}, {cast(marks, DType::Int64)}).with_view(View::contiguous({3, 1}));
  };
  const auto negated = [](const Tensor& x) { return elementwise(Op::Equal, {x, literal(0, x.dtype())}); };
  TestRuntime runtime;
  const Tensor x = array({3, 2}, {kNever, kNever, kNever, 5, 1, 1});
  const auto guarded = [&](bool by_any, double marker) {
    const Tensor marks = elementwise(Op::Equal, {x, parameter(marker, DType::Float32)});
    const Tensor all = by_any ? negated(cast(count(negated(marks)), DType::Bool))
                              : elementwise(Op::Equal, {count(marks), literal(2, DType::Int64)});
    return elementwise(Op::Select, {all, number(0), record(Softmax{0}, {x})});
  };
  for (const bool by_any : {false, true}) {
    const Tensor y = guarded(by_any, kNever);
    EXPECT_TRUE(runtime.flush().size() == 1 || !runs_on_cpu());
    EXPECT_THAT(values_of(y), testing::ElementsAre(0, 0, 0, 1, 0.5, 0.5));
    // The same tape with another number must not get that plan.
    const Tensor other = guarded(by_any, 1);
    ASSERT_ALL_NEAR(values_of(other), std::vector({std::nan(""), std::nan(""), 0.0, 1.0, 0.0, 0.0}), 0);
  }
}

}  // namespace
}  // namespace penlight::impl
