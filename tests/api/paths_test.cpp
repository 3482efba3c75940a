// That real files take the fast paths, which their results alone would not show.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "backends/cpu/simd/simd.h"
#include "penlight/penlight.h"
#include "support/model_fixture.h"
#include "support/script_archive.h"

namespace penlight {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

// Of all the recorded calls. A slow path is named after its kernel.
std::vector<std::string> kernels_of(const std::string& model, const std::string& calls) {
  const Module module = Module::load("fixtures/" + model);
  test::expect_calls_match_pytorch(module, "fixtures/" + calls + ".calls");
  std::vector<std::string> kernels;
  for (const auto& [method, arguments] : test::read_calls("fixtures/" + calls + ".calls")) {
    for (const KernelTime& kernel : module.profile(method, arguments))
      kernels.push_back(kernel.kernel + (kernel.slow_path.empty() ? "" : " is slow: " + kernel.slow_path));
  }
  return kernels;
}

std::vector<std::string> kernels_of(const std::string& model) {
  return kernels_of(model, model.substr(0, model.rfind('.')));
}

TEST(Paths, AttentionIsFusedFromEveryFormat) {
  for (const std::string name : {"engine/attends", "engine/spells_attention"}) {
    for (const char* form : {".pt", ".ptl", ".pt2", "_core.pt2", ".pte", "_xnnpack.pte"}) {
      const std::vector<std::string> kernels = kernels_of(name + form, name);
      EXPECT_THAT(kernels, Contains("attention").Times(2)) << name << form;
      EXPECT_THAT(kernels, Not(Contains(HasSubstr("softmax")))) << name << form;
    }
  }
  EXPECT_THAT(kernels_of("torchscript/transformer_scripted.pt"), Contains("attention"));
}

TEST(Paths, QuantizedFilesReachTheIntegerKernels) {
  const bool has_int8 = impl::cpu::best_simd().int8 != nullptr;
  const auto integers = [&](const std::string& product) {
    return Contains(HasSubstr(product + (has_int8 ? "(int8)" : "(int8 weights)")));
  };
  for (const char* model :
       {"quantized/fbgemm_2.13.pt", "quantized/qnnpack_2.4.pt", "executorch/xnnpack_per_channel.pte"})
    EXPECT_THAT(kernels_of(model), testing::AllOf(integers("conv"), integers("matmul"))) << model;
  for (const char* model : {"quantized/dynamic_2.13.pt", "quantized/dynamic_lite.ptl"})
    EXPECT_THAT(kernels_of(model), integers("matmul")) << model;
  EXPECT_THAT(kernels_of("executorch/xnnpack_4_bits.pte"), Contains(HasSubstr("matmul(int4 weights)")));
  for (const char* model :
       {"executorch/xnnpack_groups.pte", "tasks/forms/xnnpack.pte", "tasks/forms/subclass_rounded.pt2"})
    EXPECT_THAT(kernels_of(model), Contains(HasSubstr("matmul(int4 blocks)"))) << model;
  EXPECT_THAT(kernels_of("quantized/float16_2.13.pt"), Contains(HasSubstr("matmul(float16 weights)")));
}

TEST(Paths, FloatNetworksHaveNoSlowKernelAndOthersAreNamed) {
  for (const char* model :
       {"torchscript/residual_scripted.pt", "torchscript/lstm_scripted.pt", "executorch/classifier.pte"})
    EXPECT_THAT(kernels_of(model), Not(Contains(HasSubstr("is slow")))) << model;
  const Module doubles =
      test::load_script("  def forward(self: __torch__.M, x: Tensor) -> Tensor:\n    return torch.sin(x)\n");
  EXPECT_EQ(doubles.profile("forward", {Tensor::zeros(DType::Float64, {3})}).at(0).slow_path,
            "it computes in float64, an element at a time");
}

TEST(Paths, AnExportedCacheIsWrittenWithoutACopy) {
  for (const char* form : {".pt2", "_core.pt2", ".pte"}) {
    const std::vector<std::string> kernels = kernels_of(std::string("engine/cache") + form, "engine/cache");
    EXPECT_THAT(kernels, Contains("scatter in place")) << form;
    EXPECT_THAT(kernels, Not(Contains("copy"))) << form;
  }
}

TEST(Paths, DecodingMakesNoNewPlanAsItsCacheFills) {
  const Module module = Module::load("fixtures/engine/streams.pt");
  const std::vector<Value> step = {Tensor::zeros(DType::Float32, {1, 6, 1, 4}),
                                   Tensor::zeros(DType::Float32, {1, 2, 1, 4})};
  for (int length = 0; length < 2; ++length) module.call("decode", step);
  const uint64_t plans = module.statistics().plans_made;
  for (int length = 2; length < 48; ++length) module.call("decode", step);
  EXPECT_EQ(module.statistics().plans_made, plans);
}

}  // namespace
}  // namespace penlight
