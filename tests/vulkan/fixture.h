#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/model_fixture.h"
#include "vulkan/layer.h"

namespace penlight::test {

constexpr const char* kNetwork = "../examples/fashion/model.pt";

Tensor waves(const Shape& shape);
inline Tensor pictures(int64_t count = 2) { return waves({count, 1, 28, 28}); }
/// The largest, between two tensors of floats.
double difference(const Value& a, const Value& b);
/// Of the network.
void expect_cpus_result(const Module& module, const Tensor& x);
/// With this as the body of `forward(x)`.
Module scripted(const std::string& body, const LoadOptions& options = {.device = Device::Vulkan});
/// Whether the test layer hides every optional feature.
bool has_minimum_limits();

class Vulkan : public testing::Test {
 protected:
  Vulkan() { driver() = {}; }
  ~Vulkan() override { EXPECT_EQ(driver().live_memories, 0); }

  static Module network(Device device = Device::Vulkan) { return Module::load(kNetwork, {.device = device}); }
};

}  // namespace penlight::test
