#include "runtime/devices.h"

#include "backends/vulkan/vulkan_accelerator.h"

namespace penlight::impl {
namespace {

std::shared_ptr<Accelerator> open_vulkan([[maybe_unused]] const LoadOptions& options,
                                         [[maybe_unused]] const Planner& host) {
  if (options.quantize == Quantize::Int8 || options.quantize == Quantize::Int4) {
    fail_with_hint(ErrorCode::Unsupported, "use the cpu device, or quantize to float16",
                   "only the CPU multiplies weights that are quantized to integers at load");
  }
#ifdef PENLIGHT_VULKAN
  const bool allow_software = options.device == Device::Vulkan;
  return vulkan::make_accelerator(vulkan::open_gpu(allow_software, options.pipeline_cache), host,
                                  options.float16_weights || options.quantize == Quantize::Float16);
#else
  fail_with_hint(ErrorCode::Unsupported, "use the cpu device, or build with PENLIGHT_VULKAN=ON",
                 "this build of Penlight has no Vulkan back end");
#endif
}

}  // namespace

std::unique_ptr<Offload> open_device(const LoadOptions& options, const Planner& host) {
  if (options.device == Device::Cpu) return nullptr;
  if (options.device == Device::Vulkan) {
    return std::make_unique<Offload>(open_vulkan(options, host), Offload::Policy::Required);
  }
  try {
    return std::make_unique<Offload>(open_vulkan(options, host), Offload::Policy::Preferred);
  } catch (const Error& error) {
    auto offload = std::make_unique<Offload>(nullptr, Offload::Policy::Preferred);
    offload->give_up(error.cause());
    return offload;
  }
}

}  // namespace penlight::impl
