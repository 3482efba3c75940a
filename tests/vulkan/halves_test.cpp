// Products in float16, on numbers for which that is exact.

#include <cmath>

#include "backends/vulkan/shaders.h"
#include "support/script_archive.h"
#include "vulkan/fixture.h"

namespace penlight::test {
namespace {

Tensor small_integers(const Shape& shape) {
  Tensor x = waves(shape);
  for (float& value : x.mutable_data<float>()) value = std::round(3 * value);
  return x;
}

Value computed(const std::string& formula, const std::vector<Shape>& shapes, Device device) {
  const Module module = load_script(
      "  def forward(self: __torch__.M, x: Tensor, w: Tensor, b: Tensor) -> Tensor:\n    return " + formula + "\n",
      {.device = device, .float16_arithmetic = true});
  return module.forward({small_integers(shapes[0]), small_integers(shapes[1]), small_integers(shapes[2])});
}

double error_of(const std::string& formula, const std::vector<Shape>& shapes) {
  return difference(computed(formula, shapes, Device::Vulkan), computed(formula, shapes, Device::Cpu));
}

using Halves = Vulkan;

TEST_F(Halves, ProductsAndConvolutionsAreExact) {
  const std::string product = "torch.relu(torch.add(torch.matmul(x, w), b))";
  EXPECT_EQ(error_of(product, {{3, 37}, {37, 5}, {5}}), 0);
  EXPECT_EQ(error_of(product, {{2, 70, 100}, {2, 100, 68}, {68}}), 0);
  EXPECT_EQ(error_of(product, {{1100, 72}, {72, 516}, {1100, 516}}), 0);
  EXPECT_EQ(error_of("torch.conv2d(x, w, b, [2, 1], [1, 2], [1, 2], 2)", {{2, 72, 61, 70}, {80, 36, 3, 2}, {80}}), 0);
}

// For a driver and a build that must have them, and so is not run by default.
TEST_F(Halves, DISABLED_LargeProductsUseCooperativeMatrices) {
  ASSERT_FALSE(impl::vulkan::kProductInMatricesShader.empty());
  driver().broken_shader_bytes = impl::vulkan::kProductInMatricesShader.size_bytes();
  EXPECT_GT(error_of("torch.add(torch.matmul(x, w), b)", {{70, 100}, {100, 68}, {68}}), 0);
}

}  // namespace
}  // namespace penlight::test
