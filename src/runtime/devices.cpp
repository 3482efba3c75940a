#include "runtime/devices.h"

#include "backends/vulkan/vulkan_accelerator.h"

namespace penlight::impl {
namespace {

std::unique_ptr<Offload> open_vulkan(const LoadOptions& options, [[maybe_unused]] Planner& host) {
  if (options.quantize == Quantize::Int8 || options.quantize == Quantize::Int4) {
    fail_with_hint(ErrorCode::Unsupported, "use the cpu device, or export the model with such weights",
                   "only the CPU quantizes weights to integers at load");
  }
#ifdef PENLIGHT_VULKAN
  const bool is_required = options.device == Device::Vulkan;
  const bool has_half_weights = options.float16_weights || options.quantize == Quantize::Float16;
  const vulkan::Precision precision = options.float16_arithmetic ? vulkan::Precision::HalfArithmetic
                                      : has_half_weights         ? vulkan::Precision::HalfWeights
                                                                 : vulkan::Precision::Full;
  auto accelerator = vulkan::make_accelerator(vulkan::open_gpu(is_required), host, precision);
  const std::vector<std::byte> verdicts = accelerator->load_cache(options.pipeline_cache);
  if (is_required) return offload_always(std::move(accelerator));
  const int64_t settings = options.threads * 4 + static_cast<int>(precision);
  return offload_if_better(std::move(accelerator), host, settings, verdicts);
#else
  fail_with_hint(ErrorCode::Unsupported, "use the cpu device, or build with PENLIGHT_VULKAN=ON",
                 "this build of Penlight has no Vulkan back end");
#endif
}

}  // namespace

std::unique_ptr<Offload> open_device(const LoadOptions& options, Planner& host) {
  if (options.device == Device::Cpu) return nullptr;
  try {
    return open_vulkan(options, host);
  } catch (const Error& error) {
    if (options.device == Device::Vulkan) throw;
    return offload_nothing(error.cause());
  }
}

}  // namespace penlight::impl
