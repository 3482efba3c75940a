// A module's life on a device that is small, fails, or gives wrong numbers.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <cmath>
#include <cstdlib>
#include <thread>

#include "backends/vulkan/shaders.h"
#include "support/model_fixture.h"
#include "support/script_archive.h"
#include "vulkan/layer.h"

namespace penlight::test {
namespace {

using testing::HasSubstr;

constexpr const char* kNetwork = "../examples/fashion/model.pt";

Tensor waves(const Shape& shape) {
  Tensor x = Tensor::zeros(DType::Float32, shape);
  float phase = 0;
  for (float& value : x.mutable_data<float>()) value = std::sin(phase += 0.37F);
  return x;
}

Tensor pictures(int64_t count = 2) { return waves({count, 1, 28, 28}); }

// Enough work for `Device::Auto` to send to a GPU.
Tensor many_pictures() { return pictures(48); }

double difference(const Value& a, const Value& b) {
  const auto x = a.to_tensor().data<float>();
  const auto y = b.to_tensor().data<float>();
  EXPECT_EQ(x.size(), y.size());
  double largest = 0;
  for (size_t i = 0; i < std::min(x.size(), y.size()); ++i) {
    largest = std::isnan(x[i] - y[i]) ? INFINITY : std::max<double>(largest, std::abs(x[i] - y[i]));
  }
  return largest;
}

void expect_cpus_result(const Module& module, const Tensor& x) {
  EXPECT_LT(difference(module.forward({x}), Module::load(kNetwork).forward({x})), 1e-4);
}

Module scripted(const std::string& body, Device device = Device::Vulkan) {
  const std::string file = zipped(script_entries(
      "class M(Module):\n  __parameters__ = []\n  def forward(self: __torch__.M, x: Tensor) -> Tensor:\n" + body));
  return Module::load_bytes(std::as_bytes(std::span(file)), {.device = device});
}

class Vulkan : public testing::Test {
 protected:
  Vulkan() { driver() = {}; }
  ~Vulkan() override { EXPECT_EQ(driver().live_memories, 0); }

  static Module network(Device device = Device::Vulkan) { return Module::load(kNetwork, {.device = device}); }
};

TEST_F(Vulkan, ACallIsOneUploadOneWaitAndOneDownload) {
  const Module module = network();
  expect_cpus_result(module, pictures());
  const Driver before = driver();
  const DeviceStatus status_before = module.device_status();
  ASSERT_GT(before.allocations, 0) << "the test layer is not loaded: run this through ctest";
  expect_cpus_result(module, pictures());
  EXPECT_EQ(driver().submits - before.submits, 1);
  EXPECT_EQ(driver().waits - before.waits, 1);
  EXPECT_EQ(driver().copies_run - before.copies_run, 2);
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
  EXPECT_EQ(driver().copies_run - before.copies_run, 2);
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
  EXPECT_LT(difference(module.forward({x}), scripted(body, Device::Cpu).forward({x})), 1e-5);
  EXPECT_EQ(module.device_status().cpu_fallback_nodes, 3);
  EXPECT_EQ(module.device_status().waits, 3);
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
  module.forward({Tensor::zeros(DType::Float32, {2800, 2800})});
  EXPECT_GT(driver().dispatches_recorded, 16);
  EXPECT_EQ(driver().submits, 2);
  EXPECT_EQ(driver().waits, 1);
}

TEST_F(Vulkan, BadDataGivesTheCpusError) {
  const std::string body = "    return torch.index_select(x, 0, torch.to(torch.mul(x, 9), 4))\n";
  const Module module = scripted(body);
  const Error expected = error_from([&] { scripted(body, Device::Cpu).forward({waves({4})}); });
  EXPECT_STREQ(error_from([&] { module.forward({waves({4})}); }).what(), expected.what());
  EXPECT_NO_THROW(module.forward({Tensor::zeros(DType::Float32, {4})}));
}

TEST_F(Vulkan, AnyAllocationMayFail) {
  network().forward({pictures()});
  const int64_t allocations = driver().allocations;
  ASSERT_GT(allocations, 20);
  for (int64_t allowed = 0; allowed < allocations; ++allowed) {
    SCOPED_TRACE(allowed);
    driver().allocations_left = allowed;
    std::optional<Module> module;
    const Error error = error_from([&] { module.emplace(network()).forward({pictures()}); });
    EXPECT_EQ(error.code(), ErrorCode::Device);
    EXPECT_THAT(error.cause(), HasSubstr("out of memory"));
    if (module) expect_cpus_result(*module, pictures());
  }
}

TEST_F(Vulkan, AutoCarriesOnAfterAFailedAllocation) {
  driver().poses_as_gpu = true;
  network(Device::Auto).forward({many_pictures()});
  const int64_t allocations = driver().allocations;
  for (int64_t allowed = 0; allowed < allocations; allowed += 5) {
    SCOPED_TRACE(allowed);
    driver().allocations_left = allowed;
    const Module module = network(Device::Auto);
    expect_cpus_result(module, many_pictures());
    EXPECT_EQ(module.device_status().device, Device::Cpu);
    EXPECT_THAT(module.device_status().reason, HasSubstr("out of memory"));
    EXPECT_EQ(driver().live_memories, 0);
  }
}

TEST_F(Vulkan, TheDeviceMayBeLost) {
  driver().poses_as_gpu = true;
  // The first of each is for the weights.
  for (int64_t Driver::*left : {&Driver::submits_left, &Driver::waits_left}) {
    for (const int64_t allowed : {0, 1, 2}) {
      const auto call_twice = [](const Module& module) {
        for (int i = 0; i < 2; ++i) expect_cpus_result(module, many_pictures());
      };
      {
        driver().*left = allowed;
        const Module required = network();
        EXPECT_THAT(error_from([&] { call_twice(required); }).cause(), HasSubstr("the GPU was lost"));
        EXPECT_EQ(error_from([&] { call_twice(required); }).code(), ErrorCode::Device);
      }
      driver().*left = allowed;
      const Module preferred = network(Device::Auto);
      call_twice(preferred);
      EXPECT_THAT(preferred.device_status().reason, HasSubstr("the GPU was lost"));
    }
  }
}

TEST_F(Vulkan, AutoTakesOnlyHardwareAndOnlyForRealWork) {
  const DeviceStatus status = network(Device::Auto).device_status();
  const bool is_software = network().device_status().name.find("llvmpipe") != std::string::npos;
  EXPECT_EQ(status.reason.find("software renderer") != std::string::npos, is_software);

  driver().poses_as_gpu = true;
  const Module module = scripted("    return torch.matmul(x, x)\n", Device::Auto);
  module.forward({waves({8, 8})});
  module.forward({waves({8, 8})});
  EXPECT_EQ(module.device_status().submits, 0);
  module.forward({waves({200, 200})});
  EXPECT_EQ(module.device_status().submits, 1);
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
  driver().broken_shader_bytes = impl::vulkan::kNormalizeShader.size_bytes();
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
