// Usage: gpu_report [--kernels] FOLDER...
//
// Checks each folder's model on the GPU, and times it there and on the CPU. A folder has model.pt or model.pt2, and
// inputs.txt with a line for each argument: "float32 SIZE..." for noise, or "int64 VALUE SIZE...".

#include <fmt/format.h>
#include <penlight/penlight.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <random>
#include <sstream>

namespace {

using penlight::Device;
using penlight::Module;
using Arguments = std::vector<penlight::Value>;

Arguments read_inputs(const std::filesystem::path& path) {
  Arguments inputs;
  std::minstd_rand random;  // NOLINT(cert-msc32-c, cert-msc51-cpp): every run gets the same noise.
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string dtype;
    int64_t value = 0;
    if (words >> dtype && dtype == "int64") words >> value;
    const penlight::Shape shape(std::istream_iterator<int64_t>(words), {});
    auto x = penlight::Tensor::zeros(dtype == "int64" ? penlight::DType::Int64 : penlight::DType::Float32, shape);
    if (dtype == "int64") {
      std::ranges::fill(x.mutable_data<int64_t>(), value);
    } else {
      std::ranges::generate(x.mutable_data<float>(), [&] { return std::normal_distribution<float>()(random); });
    }
    inputs.emplace_back(x);
  }
  return inputs;
}

double time_call(const Module& module, const Arguments& inputs) {
  const auto start = std::chrono::steady_clock::now();
  module.forward(inputs);
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Of the calls in half a second, after enough to settle the plans and raise the clocks.
double median_call(const Module& module, const Arguments& inputs) {
  const auto calls_for = [&](double milliseconds) {
    std::vector<double> times;
    for (double spent = 0; spent < milliseconds || times.size() < 3;)
      spent += times.emplace_back(time_call(module, inputs));
    return times;
  };
  calls_for(200);
  return median(calls_for(500));
}

void print_kernels(const Module& module, const Arguments& inputs, bool one_by_one) {
  std::vector<std::vector<penlight::KernelTime>> profiles(5);
  std::ranges::generate(profiles, [&] { return module.profile("forward", inputs); });
  std::map<std::string, std::pair<int, double>> totals;
  for (size_t i = 0; i < profiles[0].size(); ++i) {
    std::vector<double> times(profiles.size());
    std::ranges::transform(profiles, times.begin(), [&](const auto& profile) { return profile.at(i).milliseconds; });
    const penlight::KernelTime& kernel = profiles[0][i];
    const std::string name = kernel.kernel + (kernel.device == Device::Cpu ? " (on the CPU)" : "");
    auto& [count, milliseconds] = totals[one_by_one ? fmt::format("{:04} {} {}", i, kernel.layer, name) : name];
    ++count;
    milliseconds += median(times);
  }
  for (const auto& [name, total] : totals) fmt::print("  {:9.4f} ms {:5}  {}\n", total.second, total.first, name);
}

// Returns whether the GPU's results are the CPU's.
bool report(const std::filesystem::path& folder, bool lists_each_kernel) {
  const std::string file = folder / (exists(folder / "model.pt") ? "model.pt" : "model.pt2");
  const Arguments inputs = read_inputs(folder / "inputs.txt");
  const Module gpu = Module::load(file, {.device = Device::Vulkan});
  const double first_call = time_call(gpu, inputs);
  const double on_gpu = median_call(gpu, inputs);
  const penlight::DeviceStatus before = gpu.device_status();
  gpu.forward(inputs);
  const penlight::DeviceStatus after = gpu.device_status();
  const double in_halves =
      median_call(Module::load(file, {.device = Device::Vulkan, .float16_arithmetic = true}), inputs);
  const Module cpu = Module::load(file);
  fmt::print("{}: {:.3f} ms on {}, {:.3f} in float16, and {:.3f} on {} CPU threads\n", folder.filename().string(),
             on_gpu, after.name, in_halves, median_call(cpu, inputs), cpu.threads());
  fmt::print(
      "  first call {:.0f} ms; then {} submits, {} dispatches, {} barriers, {} bytes moved, {} primitives on the CPU\n",
      first_call, after.submits - before.submits, after.dispatches - before.dispatches,
      after.barriers - before.barriers, after.transferred_bytes - before.transferred_bytes,
      after.cpu_fallback_nodes - before.cpu_fallback_nodes);
  print_kernels(gpu, inputs, lists_each_kernel);
  // A language model rounds its activations, and one that rounds the other way shows in all that follows.
  const auto mismatch = gpu.check_device("forward", inputs, file.ends_with("2") ? 5e-2 : 1e-3);
  if (mismatch) fmt::print("  WRONG by {:.2g} from {} in {}\n", mismatch->error, mismatch->primitive, mismatch->layer);
  return !mismatch;
}

}  // namespace

int main(int count, char** words) {
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  bool lists_each_kernel = false;
  bool is_right = true;
  for (const std::string_view word : std::span(words + 1, count - 1)) {
    try {
      if (word == "--kernels") {
        lists_each_kernel = true;
      } else if (!report(word, lists_each_kernel)) {
        is_right = false;
      }
    } catch (const std::exception& error) {
      std::printf("%s: FAILED: %s\n", word.data(), error.what());
      is_right = false;
    }
  }
  return is_right ? 0 : 1;
}
