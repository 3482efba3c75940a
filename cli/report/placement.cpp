#include "report/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "support/text.h"

namespace penlight::cli {

std::string name_of_layer(const std::string& layer) { return layer.empty() ? "the root module" : printable(layer); }

std::string device_text(const DeviceStatus& status) {
  if (status.device == Device::Vulkan) return fmt::format("device: {}, through Vulkan\n", printable(status.name));
  return fmt::format("device: the CPU, because {}\n", printable(status.reason));
}

std::string placement_text(const std::vector<KernelTime>& kernels) {
  const auto on_gpu = std::ranges::count(kernels, Device::Vulkan, &KernelTime::device);
  std::string text = fmt::format("  {} kernels on the GPU, {} on the CPU\n", on_gpu, std::ssize(kernels) - on_gpu);
  // By reason, then by layer.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> fallbacks;
  for (const KernelTime& kernel : kernels) {
    if (kernel.fallback_reason.empty()) continue;
    std::vector<std::string>& names = fallbacks[kernel.fallback_reason][kernel.layer];
    if (std::ranges::count(names, kernel.kernel) == 0) names.push_back(kernel.kernel);
  }
  for (const auto& [reason, layers] : fallbacks) {
    text += fmt::format("  on the CPU because {}:\n", reason);
    for (const auto& [layer, names] : layers) text += fmt::format("    {}: {}\n", name_of_layer(layer), join(names));
  }
  return text;
}

std::string mismatch_text(const DeviceMismatch& mismatch) {
  return fmt::format("  the GPU DIFFERS from the CPU by {:.2g}, first in {} of {}, in {}\n", mismatch.error,
                     mismatch.primitive, printable(mismatch.op), name_of_layer(mismatch.layer));
}

}  // namespace penlight::cli
