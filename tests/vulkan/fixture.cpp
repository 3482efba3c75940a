#include "vulkan/fixture.h"

#include <cmath>
#include <cstdlib>

#include "support/script_archive.h"

namespace penlight::test {

Tensor waves(const Shape& shape) {
  Tensor x = Tensor::zeros(DType::Float32, shape);
  float phase = 0;
  for (float& value : x.mutable_data<float>()) value = std::sin(phase += 0.37F);
  return x;
}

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

Module scripted(const std::string& body, const LoadOptions& options) {
  return load_script("  def forward(self: __torch__.M, x: Tensor) -> Tensor:\n" + body, options);
}

bool has_minimum_limits() {
  const char* limits = std::getenv("PENLIGHT_TEST_LIMITS");
  return limits != nullptr && std::string_view(limits) == "minimum";
}

}  // namespace penlight::test
