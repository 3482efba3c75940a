// How Device::Auto chooses.

#include <chrono>
#include <new>
#include <thread>

#include "vulkan/fixture.h"

using namespace std::chrono_literals;

namespace {

thread_local bool is_cpu_slow = false;

}  // namespace

// The CPU takes its result's memory from here, which is how one thread's is made slow.
void* operator new(size_t size, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  if (is_cpu_slow && size > 100'000) std::this_thread::sleep_for(300ms);
  try {
    return operator new(size, alignment);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

namespace penlight::test {
namespace {

using testing::HasSubstr;

class Auto : public Vulkan {
 protected:
  static constexpr const char* kBody = "    return torch.hardswish(torch.matmul(x, torch.div(x, 10.)))\n";

  Auto() { driver().poses_as_gpu = true; }

  static Module load(std::vector<std::byte> cache = {}) {
    return scripted(kBody, {.threads = 1, .device = Device::Auto, .pipeline_cache = std::move(cache)});
  }

  void call(const Module& module) const { EXPECT_LT(difference(module.forward({x}), expected), 1e-4); }

  // The first call only runs, and the second starts the trial.
  DeviceStatus settle(const Module& module, bool slows_cpu) const {
    call(module);
    EXPECT_EQ(module.device_status().submits, 0);
    is_cpu_slow = slows_cpu;
    const Value result = module.forward({x});
    is_cpu_slow = false;
    EXPECT_EQ(difference(result, expected), 0);
    const auto is_open = [&] { return module.device_status().reason.find("has yet") != std::string::npos; };
    for (int i = 0; i < 12'000 && is_open(); ++i) std::this_thread::sleep_for(10ms);
    return module.device_status();
  }

  bool uses_gpu(const Module& module) const {
    const uint64_t before = module.device_status().submits;
    call(module);
    return module.device_status().submits > before;
  }

  const Tensor x = waves({168, 168});
  const Value expected = scripted(kBody, {.threads = 1}).forward({x});
};

TEST_F(Auto, TakesTheGpuIfTheCpuIsSlow) {
  const Module module = load();
  const DeviceStatus status = settle(module, true);
  EXPECT_EQ(status.device, Device::Vulkan) << status.reason;
  EXPECT_TRUE(uses_gpu(module));

  // The verdict is only for the work that was tried.
  const uint64_t submits = module.device_status().submits;
  module.forward({waves({172, 172})});
  EXPECT_EQ(module.device_status().submits, submits);

  const Module next = load(module.pipeline_cache());
  EXPECT_TRUE(uses_gpu(next));
  EXPECT_EQ(next.device_status().device, Device::Vulkan);
  EXPECT_FALSE(
      uses_gpu(scripted(kBody, {.threads = 2, .device = Device::Auto, .pipeline_cache = module.pipeline_cache()})));
}

TEST_F(Auto, StaysOnTheCpuIfTheGpuIsSlow) {
  driver().wait_milliseconds = 300;
  const Module module = load();
  const DeviceStatus status = settle(module, false);
  EXPECT_EQ(status.device, Device::Cpu);
  EXPECT_THAT(status.reason, testing::ContainsRegex("the CPU is faster: it took .* ms, and .* took .* ms"));
  EXPECT_FALSE(uses_gpu(module));
  EXPECT_EQ(driver().live_memories, 0);
  EXPECT_EQ(module.profile("forward", {x}).at(0).fallback_reason, "the CPU is faster");

  const Module next = load(module.pipeline_cache());
  for (int i = 0; i < 3; ++i) call(next);
  EXPECT_EQ(next.device_status().reason, status.reason);
  EXPECT_EQ(next.device_status().submits, 0);
}

TEST_F(Auto, StaysOnTheCpuIfTheGpuIsSubtlyWrong) {
  driver().six = 6.03F;
  const Module module = load();
  const DeviceStatus status = settle(module, true);
  EXPECT_EQ(status.device, Device::Cpu);
  EXPECT_THAT(status.reason, testing::ContainsRegex("results are wrong: .* differ from the CPU's by 0.005"));
  EXPECT_FALSE(uses_gpu(module));
  EXPECT_EQ(driver().live_memories, 0);

  const Module next = load(module.pipeline_cache());
  EXPECT_FALSE(uses_gpu(next));
  EXPECT_EQ(next.device_status().reason, status.reason);
}

TEST_F(Auto, CarriesOnAfterAFailedAllocation) {
  settle(load(), false);
  const int64_t allocations = driver().allocations;
  for (int64_t allowed = 0; allowed < allocations; allowed += 3) {
    SCOPED_TRACE(allowed);
    driver().allocations_left = allowed;
    const Module module = load();
    EXPECT_THAT(settle(module, false).reason, HasSubstr("out of memory"));
    EXPECT_FALSE(uses_gpu(module));
    EXPECT_EQ(driver().live_memories, 0);
  }
}

TEST_F(Auto, CarriesOnAfterTheGpuIsLost) {
  const Module module = load();
  ASSERT_EQ(settle(module, true).device, Device::Vulkan);
  driver().waits_left = 0;
  call(module);
  EXPECT_THAT(module.device_status().reason, HasSubstr("the GPU was lost"));
  EXPECT_FALSE(uses_gpu(module));
}

TEST_F(Auto, AModuleMayGoDuringItsTrial) {
  driver().wait_milliseconds = 100;
  const Module module = load();
  for (int i = 0; i < 3; ++i) call(module);
  EXPECT_EQ(module.device_status().device, Device::Cpu);
}

TEST_F(Auto, TriesOnlyHardwareAndOnlyRealWork) {
  {
    const Module module = load();
    for (int i = 0; i < 3; ++i) module.forward({waves({8, 8})});
    EXPECT_THAT(module.device_status().reason, HasSubstr("too little work"));
    EXPECT_EQ(module.device_status().submits, 0);
  }
  driver().poses_as_gpu = false;
  const bool is_software = network().device_status().name.find("llvmpipe") != std::string::npos && has_minimum_limits();
  EXPECT_EQ(load().device_status().reason.find("software renderer") != std::string::npos, is_software);
}

}  // namespace
}  // namespace penlight::test
