// From the third call with arguments that look the same, a module may skip its code. That must never show.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <thread>

#include "penlight/penlight.h"
#include "support/model_fixture.h"
#include "support/script_archive.h"

namespace penlight {
namespace {

using testing::ElementsAre;

constexpr int kCalls = 5;

Module module_with(const std::string& parameters, const std::string& result, const std::string& body) {
  const std::string file = test::zipped(test::script_entries("class M(Module):\n  def forward(self: __torch__.M, " +
                                                             parameters + ") -> " + result + ":\n    " + body + "\n"));
  return Module::load_bytes(std::as_bytes(std::span(file)));
}

Tensor tensor(std::vector<float> values) { return Tensor::borrow(values, {std::ssize(values)}).to(DType::Float32); }

float first_of(const Value& value) { return value.tensors().at(0).data<float>()[0]; }

TEST(Trace, ReadsEachCallsTensorsAndGivesResultsOfTheirOwn) {
  const Module module = module_with("x: Tensor, y: Tensor", "Tuple[Tensor, int, Dict[str, Tensor]]",
                                    R"(return (torch.sub(x, y), torch.size(x, 0), {"y": y}))");
  std::vector<Value> results;
  results.reserve(kCalls);
  for (int i = 0; i < kCalls; ++i)
    results.push_back(module.forward({tensor({10, 0}), tensor({static_cast<float>(i), 1})}));
  for (int i = 0; i < kCalls; ++i) {
    EXPECT_THAT(results[i].tensors()[0].data<float>(), ElementsAre(10 - i, -1));
    EXPECT_EQ(results[i].items()[1].to_int(), 2);
    EXPECT_EQ(first_of(results[i].items()[2].entries().at(0).second), i);
  }
  EXPECT_EQ(module.statistics().traced_calls, kCalls - 2);
  const Tensor same = tensor({3, 4});
  EXPECT_EQ(first_of(module.forward({same, same})), 0);
}

TEST(Trace, TellsNumbersAndStridesApart) {
  const Module module =
      module_with("x: Tensor, n: List[int]", "Tensor", "return torch.mul(torch.select(x, 0, 1), n[0])");
  std::array<float, 4> memory = {1, 2, 3, 4};
  for (int i = 0; i < 4 * kCalls; ++i) {
    const int stride = i % 2 + 1;
    const int factor = i / 2 % 2 + 5;
    EXPECT_EQ(first_of(module.forward({Tensor::borrow(memory, {2}, {stride}), Value::list({factor})})),
              (stride + 1) * factor);
  }
}

TEST(Trace, IsGuardedByTheElementsThatTheCodeReads) {
  for (const std::string read : {"x", "torch.add(x, 0.)", "torch.sum(torch.cat([x, torch.mul(x, 0.)]))"}) {
    const Module module = module_with("x: Tensor", "Tensor", "return torch.add(x, float(" + read + "))");
    for (int i = 0; i < kCalls; ++i)
      EXPECT_EQ(first_of(module.forward({tensor({static_cast<float>(i)})})), 2 * i) << read;
    for (int i = 0; i < 4 * kCalls; ++i) EXPECT_EQ(first_of(module.forward({tensor({7})})), 14) << read;
    EXPECT_GT(module.statistics().traced_calls, kCalls) << read;
  }
}

TEST(Trace, IsNotForCodeThatWritesAnArgumentOrPrints) {
  const Module writer = module_with("x: Tensor", "Tensor", "return torch.add_(x, 1)");
  std::array<float, 2> memory = {};
  for (int i = 0; i < kCalls; ++i) writer.forward({Tensor::borrow(memory, {2})});
  EXPECT_THAT(memory, ElementsAre(kCalls, kCalls));

  const Module printer = module_with("x: Tensor", "Tensor", "print(\"a\")\n    return torch.neg(x)");
  testing::internal::CaptureStdout();
  for (int i = 0; i < kCalls; ++i) printer.forward({tensor({1})});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "a\na\na\na\na\n");
}

TEST(Trace, StartsFromFreshTensorsWhereCodeUpdatesOneOfItsOwn) {
  const Module module = module_with("x: Tensor", "Tensor",
                                    "y = torch.tensor([1., 2., 3.])\n    _0 = torch.add_(torch.slice(y, 0, 0, 2), x)\n"
                                    "    return torch.neg(y)");
  for (int i = 0; i < kCalls; ++i) EXPECT_EQ(first_of(module.forward({tensor({10, 10})})), -11);
}

TEST(Trace, RaisesErrorsThatTheDataCauses) {
  const Module module = module_with("x: Tensor, i: Tensor", "Tensor", "return torch.index_select(x, 0, i)");
  std::array<int64_t, 2> index = {1, 0};
  const auto call = [&] { return module.forward({tensor({5, 6}), Tensor::borrow(index, {2})}); };
  for (int i = 0; i < kCalls; ++i) EXPECT_EQ(first_of(call()), 6);
  index[0] = 7;
  EXPECT_THAT(test::error_from(call).what(), testing::HasSubstr("index_select"));
}

TEST(Trace, SeesNewWeights) {
  const Module module = Module::load("fixtures/training/learner.pt");
  const Trainer trainer(module);
  const WeightInfo bias = trainer.weights().back();
  const Tensor x = Tensor::zeros(DType::Float32, {1, 3, 4, 4});
  for (int round = 0; round < 3; ++round) {
    const float before = first_of(module.forward({x}));
    for (int i = 0; i < kCalls; ++i) EXPECT_EQ(first_of(module.forward({x})), before);
    Tensor changed = trainer.weight(bias.name);
    changed.mutable_data<float>()[0] += 1;
    trainer.set_weight(bias.name, changed);
    EXPECT_NEAR(first_of(module.forward({x})), before + 1, 1e-5);
  }
}

Module streams() { return Module::load("fixtures/engine/streams.pt", {.device = test::tested_device()}); }

TEST(Trace, GivesPyTorchsResultsAndStateThroughErrorsAndFailedGuards) {
  const Module module = streams();
  test::expect_calls_match_pytorch(module, "fixtures/engine/streams.calls");
  EXPECT_GT(module.statistics().traced_calls, 20);
}

TEST(Trace, ServesCallsThatChangeTheStateOrReadAValue) {
  const std::array<int64_t, 1> index = {2};
  const std::vector<std::pair<std::string, Value>> calls = {
      {"look_up", Tensor::borrow(index, {1})}, {"recur", tensor({1, 2})}, {"gate", tensor({1, 2})}};
  for (const auto& [method, argument] : calls) {
    const Module module = streams();
    for (int i = 0; i < kCalls; ++i) module.call(method, {argument});
    const uint64_t before = module.statistics().traced_calls;
    for (int i = 0; i < kCalls; ++i) module.call(method, {argument});
    EXPECT_EQ(module.statistics().traced_calls - before, kCalls) << method;
  }
}

// In a training step, each cut would move the activations so far out of the arena.
TEST(Tape, IsNotCutByALoopThatRecordsNothing) {
  std::string code =
      "  def count(self: __torch__.M, x: Tensor) -> int:\n    n = 0\n"
      "    for i in range(torch.dim(x)):\n      n = torch.add(n, i)\n    return n\n"
      "  def forward(self: __torch__.M, x: Tensor) -> Tensor:\n";
  for (int i = 0; i < 2100; ++i) code += "    x = torch.neg(x)\n";
  const Module module = test::load_script(code + "    return torch.add(torch.sum(x), (self).count(x, ))\n");
  EXPECT_EQ(first_of(module.forward({tensor({1, 2})})), 3);
  EXPECT_EQ(module.statistics().plans_made, 1);
}

TEST(Trace, ServesManyThreadsAndMoreShapesThanItKeeps) {
  const Module module = module_with("x: Tensor", "Tensor", "return torch.sum(x)");
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 200; ++i) {
        const int length = i / kCalls % 12 + 2;
        EXPECT_EQ(first_of(module.forward({tensor(std::vector(length, static_cast<float>(i)))})), length * i);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace
}  // namespace penlight
