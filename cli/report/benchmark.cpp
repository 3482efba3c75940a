#include "report/benchmark.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace penlight::cli {
namespace {

/// Interpolates between neighbours, as `numpy.quantile` does.
double quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], position - std::floor(position));
}

struct LayerTime {
  std::string layer;
  std::vector<std::string> kernels;  // Each name once, in the order of first use.
  double milliseconds = 0;           // The mean over the profiled calls.
};

/// The slowest first.
std::vector<LayerTime> sum_by_layer(const std::vector<std::vector<KernelTime>>& profiles) {
  std::map<std::string, LayerTime> by_name;
  for (const std::vector<KernelTime>& profile : profiles) {
    for (const KernelTime& time : profile) {
      LayerTime& total = by_name[time.layer];
      total.layer = time.layer;
      total.milliseconds += time.milliseconds / static_cast<double>(profiles.size());
      const std::string name =
          time.slow_path.empty() ? time.kernel : fmt::format("{} [slow: {}]", time.kernel, time.slow_path);
      if (std::ranges::find(total.kernels, name) == total.kernels.end()) total.kernels.push_back(name);
    }
  }
  std::vector<LayerTime> layers;
  layers.reserve(by_name.size());
  for (const auto& entry : by_name) layers.push_back(entry.second);
  std::ranges::stable_sort(layers, std::greater(), &LayerTime::milliseconds);
  return layers;
}

std::string profile_text(const std::vector<std::vector<KernelTime>>& profiles) {
  const std::vector<LayerTime> layers = sum_by_layer(profiles);
  constexpr std::string_view kRoot = "(model)";
  double total = 0;
  size_t width = kRoot.size();
  for (const LayerTime& layer : layers) {
    total += layer.milliseconds;
    width = std::max(width, printable(layer.layer).size());
  }
  std::string text = fmt::format("\n{:>10}{:>8}  {:<{}}  kernels\n", "ms", "share", "layer", width);
  for (const LayerTime& layer : layers) {
    const double share = total > 0 ? 100 * layer.milliseconds / total : 0;
    text += fmt::format("{:>10.3f}{:>7.1f}%  {:<{}}  {}\n", layer.milliseconds, share,
                        printable(layer.layer.empty() ? kRoot : layer.layer), width, printable(join(layer.kernels)));
  }
  return text + fmt::format("{:>10.3f}  in all kernels, the mean of {} calls\n", total, profiles.size());
}

}  // namespace

std::string benchmark_text(const Benchmark& benchmark) {
  const std::vector<double>& times = benchmark.call_ms;
  std::string text = fmt::format("{}: {} runs on {} thread{}\n", printable(benchmark.method), times.size(),
                                 benchmark.threads, benchmark.threads == 1 ? "" : "s");
  text += fmt::format("  load        {:>10.3f} ms\n", benchmark.load_ms);
  text += fmt::format("  first call  {:>10.3f} ms\n", benchmark.first_call_ms);
  text += fmt::format("  median      {:>10.3f} ms  (min {:.3f}, p90 {:.3f})\n", quantile(times, 0.5),
                      quantile(times, 0), quantile(times, 0.9));
  text += fmt::format("  peak memory {:>10.1f} MiB\n", benchmark.peak_rss_mb);
  if (const DeviceStatus& device = benchmark.device; device.device == Device::Vulkan) {
    text += fmt::format("  on {}; a call makes {} submits and {} waits, and leaves {} primitives to the CPU\n",
                        printable(device.name), device.submits, device.waits, device.cpu_fallback_nodes);
  }
  return benchmark.profiles.empty() ? text : text + profile_text(benchmark.profiles);
}

std::string benchmark_json(const Benchmark& benchmark) {
  nlohmann::ordered_json json;
  json["method"] = benchmark.method;
  json["threads"] = benchmark.threads;
  json["runs"] = benchmark.call_ms.size();
  json["load_ms"] = benchmark.load_ms;
  json["first_call_ms"] = benchmark.first_call_ms;
  json["min_ms"] = quantile(benchmark.call_ms, 0);
  json["median_ms"] = quantile(benchmark.call_ms, 0.5);
  json["p90_ms"] = quantile(benchmark.call_ms, 0.9);
  json["peak_rss_mb"] = benchmark.peak_rss_mb;
  json["plans_made"] = benchmark.statistics.plans_made;
  json["traced_calls"] = benchmark.statistics.traced_calls;
  const DeviceStatus& device = benchmark.device;
  json["device"] = device.device == Device::Vulkan ? "vulkan" : "cpu";
  if (device.device == Device::Vulkan) {
    json["device_name"] = device.name;
    json["cpu_fallback_nodes"] = device.cpu_fallback_nodes;
    json["submits"] = device.submits;
    json["waits"] = device.waits;
    json["dispatches"] = device.dispatches;
    json["barriers"] = device.barriers;
    json["transferred_bytes"] = device.transferred_bytes;
    json["device_allocations"] = device.allocations;
  }
  if (!benchmark.profiles.empty()) json["profile"] = nlohmann::ordered_json::array();
  for (const LayerTime& layer : sum_by_layer(benchmark.profiles)) {
    json["profile"].push_back({{"layer", layer.layer}, {"kernels", layer.kernels}, {"ms", layer.milliseconds}});
  }
  return json.dump(2, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

}  // namespace penlight::cli
