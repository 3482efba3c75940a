// A module's life on a device that is small, fails, or gives wrong numbers.

#include <cstdlib>
#include <thread>

#include "backends/vulkan/shaders.h"
#include "vulkan/fixture.h"

namespace penlight::test {
namespace {

using testing::HasSubstr;

// Lavapipe's memory is unified, unless it poses as a large GPU.
int64_t copies_in_call() { return has_minimum_limits() ? 0 : 2; }

TEST_F(Vulkan, ACallIsOneUploadOneWaitAndOneDownload) {
  const Module module = network();
  expect_cpus_result(module, pictures());
  const Driver before = driver();
  const DeviceStatus status_before = module.device_status();
  ASSERT_GT(before.allocations, 0) << "the test layer is not loaded: run this through ctest";
  expect_cpus_result(module, pictures());
  EXPECT_EQ(driver().submits - before.submits, 1);
  EXPECT_EQ(driver().waits - before.waits, 1);
  EXPECT_EQ(driver().copies_run - before.copies_run, copies_in_call());
  EXPECT_EQ(driver().allocations, before.allocations);
  EXPECT_EQ(driver().dispatches_recorded, before.dispatches_recorded);

  const DeviceStatus status = module.device_status();
  EXPECT_EQ(status.device, Device::Vulkan);
  EXPECT_NE(status.name, "");
  EXPECT_EQ(status.submits - status_before.submits, 1);
  EXPECT_EQ(status.waits - status_before.waits, 1);
  EXPECT_EQ(status.allocations, status_before.allocations);
  EXPECT_EQ(status.cpu_fallback_nodes, 0);
}

TEST_F(Vulkan, ShapesShareTheWeightsAndTheArena) {
  const Module module = network();
  for (const int64_t count : {1, 5, 1, 9, 5}) expect_cpus_result(module, pictures(count));
  const Driver before = driver();
  expect_cpus_result(module, pictures(3));
  EXPECT_EQ(driver().memory_bytes, before.memory_bytes);
  EXPECT_EQ(driver().copies_run - before.copies_run, copies_in_call());
}

TEST_F(Vulkan, ThreadsTakeTurns) {
  const Module module = network();
  std::vector<std::jthread> threads;
  for (int64_t count = 1; count <= 4; ++count) {
    threads.emplace_back([&, count] {
      for (int i = 0; i < 5; ++i) expect_cpus_result(module, pictures(count));
    });
  }
}

TEST_F(Vulkan, RegionsFallBackAndSayWhy) {
  const std::string body =
      "    y = torch.mul(torch.lgamma(torch.exp(x)), torch.sin(x))\n"
      "    return torch.add(torch.to(torch.cos(torch.to(y, 7)), 6), x)\n";
  const Module module = scripted(body);
  const Tensor x = waves({3, 5});
  EXPECT_LT(difference(module.forward({x}), scripted(body, {}).forward({x})), 1e-5);
  EXPECT_EQ(module.device_status().cpu_fallback_nodes, 3);
  const uint64_t waits = module.device_status().waits;
  module.forward({x});
  EXPECT_EQ(module.device_status().waits - waits, 3);
  std::string reasons;
  for (const KernelTime& kernel : module.profile("forward", {x})) {
    EXPECT_EQ(kernel.device == Device::Cpu, !kernel.fallback_reason.empty());
    if (kernel.device == Device::Cpu) reasons += kernel.fallback_reason + ";";
  }
  EXPECT_EQ(reasons, "there is no shader for special functions;it computes in float64;");
}

TEST_F(Vulkan, ATensorTooLargeToBindStaysOnTheCpu) {
  driver().max_window = 1 << 17;
  const Module module = network();
  expect_cpus_result(module, pictures(8));
  EXPECT_GT(module.device_status().cpu_fallback_nodes, 0);
  EXPECT_GT(module.device_status().submits, 0);
}

TEST_F(Vulkan, LongWorkIsSplit) {
  // It only has to be recorded and submitted, so the product is skipped.
  driver().broken_shader_bytes = impl::vulkan::kProductShader.size_bytes();
  const Module module = scripted("    return torch.matmul(x, x)\n");
  const int64_t size = has_minimum_limits() ? 2800 : 5600;
  module.forward({Tensor::zeros(DType::Float32, {size, size})});
  EXPECT_GT(driver().dispatches_recorded, 16);
  EXPECT_EQ(driver().submits, 2);
  EXPECT_EQ(driver().waits, 1);
}

TEST_F(Vulkan, BadDataGivesTheCpusError) {
  const std::string body = "    return torch.index_select(x, 0, torch.to(torch.mul(x, 9), 4))\n";
  const Module module = scripted(body);
  const Error expected = error_from([&] { scripted(body, {}).forward({waves({4})}); });
  EXPECT_STREQ(error_from([&] { module.forward({waves({4})}); }).what(), expected.what());
  EXPECT_NO_THROW(module.forward({Tensor::zeros(DType::Float32, {4})}));
}

TEST_F(Vulkan, AnyAllocationMayFail) {
  // Smaller than the network, since each turn compiles its shaders again.
  const auto load = [](Device device) { return Module::load("fixtures/training/learner.pt", {.device = device}); };
  const Tensor x = waves({2, 3, 4, 4});
  const Value expected = load(Device::Cpu).forward({x});
  load(Device::Vulkan).forward({x});
  const int64_t allocations = driver().allocations;
  ASSERT_GT(allocations, 20);
  for (int64_t allowed = 0; allowed < allocations; ++allowed) {
    SCOPED_TRACE(allowed);
    driver().allocations_left = allowed;
    std::optional<Module> module;
    const Error error = error_from([&] { module.emplace(load(Device::Vulkan)).forward({x}); });
    EXPECT_EQ(error.code(), ErrorCode::Device);
    EXPECT_THAT(error.cause(), HasSubstr("out of memory"));
    if (module) {
      EXPECT_LT(difference(module->forward({x}), expected), 1e-4);
    }
  }
}

TEST_F(Vulkan, TheDeviceMayBeLost) {
  for (int64_t Driver::*left : {&Driver::submits_left, &Driver::waits_left}) {
    for (const int64_t allowed : {0, 1}) {
      driver().*left = allowed;
      const Module module = network();
      const auto call_twice = [&] {
        for (int i = 0; i < 2; ++i) expect_cpus_result(module, pictures());
      };
      EXPECT_THAT(error_from(call_twice).cause(), HasSubstr("the GPU was lost"));
      EXPECT_EQ(error_from(call_twice).code(), ErrorCode::Device);
      expect_cpus_result(network(), pictures());
    }
  }
}

TEST_F(Vulkan, ModulesShareOneDevice) {
  const Module first = network();
  const Module second = network();
  {
    const std::jthread beside([&] { expect_cpus_result(first, pictures()); });
    expect_cpus_result(second, pictures(3));
  }
  EXPECT_EQ(driver().devices_opened, 1);
  const uint64_t submits = first.device_status().submits;
  expect_cpus_result(second, pictures(3));
  EXPECT_EQ(first.device_status().submits, submits);
}

TEST_F(Vulkan, IndependentDispatchesHaveNoBarrierBetweenThem) {
  const auto counts_with = [](int branches) {
    std::string body = "    y = x\n";
    for (int i = 0; i < branches; ++i)
      body += "    y" + std::to_string(i) + " = torch.softmax(torch.matmul(x, x), 1)\n";
    body += "    return torch.mul(y0, y" + std::to_string(branches - 1) + ")\n";
    const Module module = scripted(body);
    EXPECT_LT(difference(module.forward({waves({8, 8})}), scripted(body, {}).forward({waves({8, 8})})), 1e-5);
    return module.device_status();
  };
  const DeviceStatus one = counts_with(1);
  const DeviceStatus two = counts_with(2);
  EXPECT_EQ(two.dispatches - one.dispatches, 2);
  EXPECT_EQ(two.barriers - one.barriers, has_minimum_limits() ? 2 : 0);
}

TEST_F(Vulkan, ALoopThatKeepsReadingTinyResultsMovesToTheCpu) {
  const std::string body =
      "    y = x\n"
      "    for i in range(2000):\n"
      "      y = torch.add(x, float(torch.sum(torch.sign(y))))\n"
      "    return y\n";
  const Module module = scripted(body);
  EXPECT_EQ(difference(module.forward({waves({12})}), scripted(body, {}).forward({waves({12})})), 0);
  EXPECT_THAT(module.device_status().submits, testing::AllOf(testing::Gt(100), testing::Lt(300)));
}

TEST_F(Vulkan, AProfileTimesEachKernel) {
  const Module module = network();
  module.forward({pictures()});
  const uint64_t waits = module.device_status().waits;
  const std::vector<KernelTime> profile = module.profile("forward", {pictures()});
  ASSERT_GT(profile.size(), 3);
  for (const KernelTime& kernel : profile)
    EXPECT_THAT(kernel.milliseconds, testing::AllOf(testing::Gt(0), testing::Lt(6e4)));
  // Without timestamps, the host has to wait for each.
  EXPECT_EQ(module.device_status().waits - waits, has_minimum_limits() ? profile.size() + 2 : 1);
}

TEST_F(Vulkan, ReleasingMemoryFreesTheDevicesToo) {
  const Module module = network();
  expect_cpus_result(module, pictures());
  module.release_memory();
  EXPECT_EQ(driver().live_memories, 0);
  expect_cpus_result(module, pictures());
}

TEST_F(Vulkan, ThereMayBeNoDriver) {
  ASSERT_EQ(setenv("VK_DRIVER_FILES", "/nonexistent.json", 0), 0);
  const Error error = error_from([] { network(); });
  const Module module = network(Device::Auto);
  unsetenv("VK_DRIVER_FILES");
  EXPECT_EQ(error.code(), ErrorCode::Device);
  EXPECT_THAT(error.what(), testing::AllOf(HasSubstr("no driver"), HasSubstr("auto")));
  expect_cpus_result(module, pictures());
  EXPECT_EQ(module.device_status().reason, error.cause());
  EXPECT_TRUE(module.pipeline_cache().empty());
  EXPECT_EQ(error_from([&] { module.check_device("forward", {pictures()}); }).code(), ErrorCode::Device);
}

TEST_F(Vulkan, TheSelfCheckNamesABrokenShader) {
  EXPECT_FALSE(network().check_device("forward", {pictures()}));
  driver().broken_shader_bytes =
      (has_minimum_limits() ? impl::vulkan::kNormalizeShader : impl::vulkan::kNormalizeInSubgroupsShader).size_bytes();
  const Module module = scripted("    return torch.mul(torch.softmax(torch.matmul(torch.sin(x), x), 1), x)\n");
  const std::optional<DeviceMismatch> found = module.check_device("forward", {waves({6, 6})});
  ASSERT_TRUE(found);
  EXPECT_EQ(found->primitive, "softmax");
  EXPECT_EQ(found->op, "aten::softmax");
  EXPECT_GT(found->error, 0.1);
}

TEST_F(Vulkan, Float16WeightsRoundALittle) {
  const Value exact = network().forward({pictures()});
  const Module module = Module::load(kNetwork, {.device = Device::Vulkan, .float16_weights = true});
  EXPECT_THAT(difference(module.forward({pictures()}), exact), testing::AllOf(testing::Gt(1e-5), testing::Lt(5e-2)));
  EXPECT_EQ(module.device_status().cpu_fallback_nodes, 0);
}

TEST_F(Vulkan, Float16ArithmeticRoundsALittleMore) {
  const Value exact = network().forward({pictures()});
  const Value weights =
      Module::load(kNetwork, {.device = Device::Vulkan, .float16_weights = true}).forward({pictures()});
  const Value both =
      Module::load(kNetwork, {.device = Device::Vulkan, .float16_arithmetic = true}).forward({pictures()});
  EXPECT_LT(difference(both, exact), 5e-2);
  EXPECT_EQ(difference(both, weights) == 0, has_minimum_limits());
}

TEST_F(Vulkan, OnlyAWholePipelineCacheReachesTheDriver) {
  std::vector<std::byte> saved;
  {
    const Module module = network();
    module.forward({pictures()});
    saved = module.pipeline_cache();
  }
  const auto bytes_given = [](const std::vector<std::byte>& cache) {
    expect_cpus_result(Module::load(kNetwork, {.device = Device::Vulkan, .pipeline_cache = cache}), pictures());
    return driver().pipeline_cache_bytes;
  };
  EXPECT_GT(bytes_given(saved), 0);
  EXPECT_EQ(bytes_given({saved.begin(), saved.end() - 1}), 0);
  saved.back() ^= std::byte{1};
  EXPECT_EQ(bytes_given(saved), 0);
}

}  // namespace

}  // namespace penlight::test
