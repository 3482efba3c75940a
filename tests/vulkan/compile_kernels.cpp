// Compiles the main kernels in the forms that networks use, and runs nothing. Mesa's RADV does that for a chip that
// RADV_FORCE_FAMILY names, and with RADV_DEBUG=shaderstats it prints each one's registers, spills and occupancy.

#include <fmt/format.h>

#include "backends/vulkan/device/pipelines.h"
#include "graph/element_op.h"

namespace penlight::impl::vulkan {
namespace {

struct Form {
  const char* name;
  const Shader& shader;
  std::vector<int32_t> constants;
};

void compile_all() {
  constexpr auto kFloat = static_cast<int32_t>(DType::Float32);
  constexpr auto kHalf = static_cast<int32_t>(DType::Float16);
  constexpr auto kByte = static_cast<int32_t>(DType::UInt8);
  constexpr auto kFlags = static_cast<int32_t>(DType::Bool);
  constexpr auto kGelu = static_cast<int32_t>(ElementOp::Gelu);
  constexpr int32_t kBoth = kWithBias | kWithResidual;
  const std::vector<Form> forms = {
      {"convolution, tiles of 4 by 4", kProductShader, {kFloat, kBoth, kGelu, 4, 1, 1, 1, 1, 1, 0}},
      {"convolution, tiles of 4 by 4, split", kProductShader, {kFloat, kBoth, kGelu, 4, 1, 16, 1, 1, 1, 0}},
      {"convolution, tiles of 8 by 4, long sums", kProductShader, {kFloat, kBoth, kGelu, 8, 1, 4, 1, 1, 1, 512}},
      {"convolution, tiles of 8 by 8", kProductShader, {kFloat, kBoth, kGelu, 8, 2, 1, 1, 1, 1, 0}},
      {"convolution, tiles of 8 by 8, split", kProductShader, {kFloat, kBoth, kGelu, 8, 2, 8, 1, 1, 1, 0}},
      {"convolution, unaligned", kProductShader, {kFloat, kBoth, kGelu, 8, 1, 1, 0, 0, 1, 0}},
      {"convolution in float16", kProductInHalvesShader, {kHalf, kBoth, kGelu, 4, 1, 1, 1, 1, 1, 8}},
      {"product, one row", kProductShader, {kHalf, kBoth, 0, 1, 1, 32, 1, 1, 0, 0}},
      {"4-bit product, one row", kQuantizedProductShader, {kByte, kBoth, 0, 1, 1, 32, 1, 1, 4, 0, kHalf, 1}},
      {"4-bit product, tiles of 8 by 4", kQuantizedProductShader, {kByte, kBoth, 0, 8, 1, 1, 1, 1, 4, 1, kHalf, 1}},
      {"depthwise 3 by 3", kDepthwiseShader, {kFloat, kWithBias, 0, 4, 3, 3, 1}},
      {"depthwise 5 by 5", kDepthwiseShader, {kFloat, kWithBias, 0, 4, 5, 5, 2}},
      {"depthwise 7 by 7", kDepthwiseShader, {kFloat, kWithBias, 0, 4, 7, 7, 1}},
      {"attention, a decoder's step", kAttentionShader, {1, 1, kHalf, kHalf, kFlags, 1}},
      {"attention, heads of 64", kAttentionShader, {4, 1, kFloat, kFloat, kFloat, 1}},
      {"attention, heads of 256", kAttentionShader, {2, 4, kFloat, kFloat, kFloat, 1}},
      {"layer norm", kNormalizeInSubgroupsShader, {0, kNormalize}},
      {"RMS norm", kNormalizeInSubgroupsShader, {0, kRmsNorm}},
      {"LSTM", kLstmShader, {kFloat, 16}},
      {"pooling", kPoolShader, {}},
      {"weights' gradient", kCorrelateShader, {4}},
      {"element-wise, interpreted", kChainShader, {kWithExponentials}},
  };
  Device device(true);
  Pipelines pipelines(device);
  for (const Form& form : forms) {
    fmt::print(stderr, "Kernel: {}\n", form.name);
    pipelines.get(form.shader, form.constants);
  }
}

}  // namespace
}  // namespace penlight::impl::vulkan

int main() {
  try {
    penlight::impl::vulkan::compile_all();
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
