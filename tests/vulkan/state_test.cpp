// State that stays on the device.

#include <cmath>
#include <functional>
#include "penlight/trainer.h"
#include "support/script_archive.h"
#include "vulkan/fixture.h"

namespace penlight::test {
namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;

constexpr int64_t kRows = 4096;
constexpr int64_t kColumns = 64;
constexpr uint64_t kRowBytes = kColumns * sizeof(float);

Module cache(Device device, int dtype = 6) {
  const Module module = load_script(R"(  cache : Any
  def start(self: __torch__.M, x: Tensor, dtype: int) -> None:
    self.cache = torch.to(x, dtype)
  def forward(self: __torch__.M, x: Tensor, at: Tensor) -> Tensor:
    cache = unchecked_cast(Tensor, self.cache)
    _0 = torch.index_copy_(cache, 0, at, torch.to(x, ops.prim.dtype(cache)))
    return torch.sum(torch.to(cache, 6), [0])
  def double_first_row(self: __torch__.M, x: Tensor) -> int:
    cache = unchecked_cast(Tensor, self.cache)
    _0 = torch.mul_(torch.select(cache, 0, 0), 2)
    if bool(torch.gt(torch.sum(x), 0)):
      sign = 1
    else:
      sign = 0
    return sign
  def whole(self: __torch__.M) -> Tensor:
    return torch.to(unchecked_cast(Tensor, self.cache), 6)
)",
                                    {.device = device}, "X\x05\0\0\0cacheN"sv);
  Tensor x = waves({kRows, kColumns});
  for (float& value : x.mutable_data<float>()) value = std::round(4 * value);
  module.call("start", {x, dtype});
  return module;
}

Tensor indices(const std::vector<int64_t>& values) {
  Tensor x = Tensor::zeros(DType::Int64, {std::ssize(values)});
  std::ranges::copy(values, x.mutable_data<int64_t>().begin());
  return x;
}

Value write(const Module& module, const std::vector<int64_t>& rows) {
  Tensor x = Tensor::zeros(DType::Float32, {std::ssize(rows), kColumns});
  std::ranges::fill(x.mutable_data<float>(), 9.0F);
  return module.forward({x, indices(rows)});
}

// What one more step adds to the counts, once some have settled the plans.
DeviceStatus cost_of(const Module& module, const std::function<void(int64_t)>& step) {
  for (int64_t i = 0; i < 5; ++i) step(i);
  const DeviceStatus before = module.device_status();
  const Driver seen = driver();
  step(5);
  DeviceStatus cost = module.device_status();
  cost.submits -= before.submits;
  cost.transferred_bytes -= before.transferred_bytes;
  cost.cpu_fallback_nodes -= before.cpu_fallback_nodes;
  EXPECT_EQ(cost.allocations, before.allocations);
  EXPECT_EQ(driver().submits - seen.submits, cost.submits);
  // Each piece that is sent is padded.
  EXPECT_LE(driver().copied_bytes - seen.copied_bytes, cost.transferred_bytes + 4096);
  return cost;
}

TEST_F(Vulkan, AChangeToACacheMovesOnlyTheChange) {
  const Module gpu = cache(Device::Vulkan);
  const Module cpu = cache(Device::Cpu);
  const DeviceStatus cost =
      cost_of(gpu, [&](int64_t i) { EXPECT_EQ(difference(write(gpu, {7 * i}), write(cpu, {7 * i})), 0); });
  EXPECT_EQ(cost.submits, 1);
  EXPECT_LT(cost.transferred_bytes, 3 * kRowBytes);
  EXPECT_EQ(difference(gpu.call("whole", {}), cpu.call("whole", {})), 0);
}

TEST_F(Vulkan, AFailedWriteLeavesTheCacheAsOnTheCpu) {
  // int8, int64, float16 and float32.
  for (const int dtype : {1, 4, 5, 6}) {
    SCOPED_TRACE(dtype);
    const Module gpu = cache(Device::Vulkan, dtype);
    const Module cpu = cache(Device::Cpu, dtype);
    for (const Module& module : {gpu, cpu}) {
      for (const int64_t row : {1, 2, 3}) write(module, {row, row, 0});
      EXPECT_THAT(error_from([&] { write(module, {5, 5, kRows}); }).cause(), HasSubstr("out of"));
    }
    EXPECT_EQ(difference(gpu.call("whole", {}), cpu.call("whole", {})), 0);
    EXPECT_EQ(difference(write(gpu, {9, 8, 7}), write(cpu, {9, 8, 7})), 0);
  }
}

TEST_F(Vulkan, ATraceThatGoesAnotherWayTakesItsWritesBack) {
  const Module gpu = cache(Device::Vulkan);
  const Module cpu = cache(Device::Cpu);
  for (const Module& module : {gpu, cpu}) {
    for (int i = 0; i < 4; ++i) EXPECT_EQ(module.call("double_first_row", {indices({1})}).to_int(), 1);
    ASSERT_GT(module.statistics().traced_calls, 0);
    EXPECT_EQ(module.call("double_first_row", {indices({-1})}).to_int(), 0);
  }
  EXPECT_EQ(difference(gpu.call("whole", {}), cpu.call("whole", {})), 0);
}

TEST_F(Vulkan, AForkHasACacheOfItsOwn) {
  const Module gpu = cache(Device::Vulkan);
  const Module cpu = cache(Device::Cpu);
  const std::array<std::array<Module, 2>, 2> pairs = {{{gpu, cpu}, {gpu.fork(), cpu.fork()}}};
  for (int64_t row = 0; row < 8; ++row) {
    const auto& [tested, expected] = pairs[row % 2];
    EXPECT_EQ(difference(write(tested, {row}), write(expected, {row})), 0);
  }
}

TEST_F(Vulkan, StateThatWasLostIsAnError) {
  const Module module = cache(Device::Vulkan);
  write(module, {1});
  driver().waits_left = 0;
  EXPECT_EQ(error_from([&] { write(module, {2}); }).code(), ErrorCode::Device);
  EXPECT_THAT(error_from([&] { module.fork(); }).cause(), HasSubstr("the GPU was lost"));
}

TEST_F(Vulkan, ATrainingStepMovesOnlyItsBatchAndItsLoss) {
  for (const Optimizer optimizer : {Optimizer::Sgd, Optimizer::Adam}) {
    const TrainerOptions options{.optimizer = optimizer, .momentum = optimizer == Optimizer::Sgd ? 0.9 : 0};
    const Module module = network();
    const Trainer gpu(module, options);
    const Trainer cpu(network(Device::Cpu), options);
    for (const Trainer& trainer : {gpu, cpu}) trainer.set_trainable("", true);
    const DeviceStatus cost = cost_of(module, [&](int64_t /*step*/) {
      EXPECT_NEAR(gpu.step({pictures()}, indices({3, 5})), cpu.step({pictures()}, indices({3, 5})), 2e-3);
    });
    EXPECT_EQ(cost.submits, 1);
    // The rest are the optimiser's own numbers, and flags.
    EXPECT_LT(cost.transferred_bytes, 2 * 28 * 28 * sizeof(float) + 256);
    const std::string name = gpu.weights().back().name;
    EXPECT_LT(difference(gpu.weight(name), cpu.weight(name)), 1e-4);
  }
}

TEST_F(Vulkan, AQuantizedDecoderMakesATokenInOneSubmission) {
  for (const std::string stem : {"fixtures/tasks/forms/xnnpack", "fixtures/tasks/forms/vulkan"}) {
    SCOPED_TRACE(stem);
    const Module module = Module::load(stem + ".pte", {.device = Device::Vulkan});
    expect_calls_match_pytorch(module, stem + ".calls");
    const auto token_at = [](int64_t position) {
      return std::vector<Value>{Tensor::zeros(DType::Int64, {1, 1}), Value::dict({{"input_pos", indices({position})}})};
    };
    // Without the fused attention, each position needs a plan of its own.
    const DeviceStatus cost =
        cost_of(module, [&](int64_t i) { module.forward(token_at(has_minimum_limits() ? 1 : i + 1)); });
    EXPECT_EQ(cost.submits, 1);
    EXPECT_EQ(cost.cpu_fallback_nodes, 0);
    EXPECT_LT(cost.transferred_bytes, 2048);
    const std::vector<KernelTime> profile = module.profile("forward", token_at(7));
    const auto is_fused = [](const KernelTime& kernel) { return kernel.kernel == "attention"; };
    EXPECT_EQ(std::ranges::any_of(profile, is_fused), !has_minimum_limits());
  }
}

}  // namespace
}  // namespace penlight::test
