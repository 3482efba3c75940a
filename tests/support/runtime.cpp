#include "support/runtime.h"

#include <algorithm>
#include <cstdlib>

#include "backends/cpu/cpu_backend.h"
#include "backends/vulkan/vulkan_accelerator.h"
#include "graph/generator.h"
#include "graph/recorder.h"
#include "offload/device_evaluator.h"
#include "support/model_fixture.h"

namespace penlight::impl {
namespace {

const cpu::Simd& find_target(std::string_view name) {
  const auto targets = cpu::supported_simd();
  const auto found = std::ranges::find(targets, name, &cpu::Simd::name);
  require(found != targets.end(), "this CPU does not run the SIMD target {}", name);
  return *found;
}

// Fills a kernel's result and scratch memory with NaN first, so that reading either before writing it shows.
class PoisoningBackend final : public Backend {
 public:
  PoisoningBackend(int threads, const cpu::Simd& simd, Caches caches) : cpu_(threads, simd, {{0}, false, caches}) {}

  bool takes_epilogue(const Node& node) const override { return cpu_.takes_epilogue(node); }
  bool takes_activation(const Node& node, ElementOp op) const override { return cpu_.takes_activation(node, op); }
  std::optional<Pack> packing(const Node& node, const View& weights) const override {
    return cpu_.packing(node, weights);
  }
  std::optional<Pack> larger_packing(const Node& node, const View& weights) const override {
    return cpu_.larger_packing(node, weights);
  }
  std::optional<Dims> operand_order(const Node& node, int operand) const override {
    return cpu_.operand_order(node, operand);
  }
  std::optional<Dims> result_order(const Node& node) const override { return cpu_.result_order(node); }
  bool reads_bytes(const Node& node) const override { return cpu_.reads_bytes(node); }
  bool runs_in_strips(std::span<const Node> stages) const override { return cpu_.runs_in_strips(stages); }
  size_t least_streamed_bytes() const override { return cpu_.least_streamed_bytes(); }

  // The kernel also gets memory of exactly the sizes that it asked for, so that AddressSanitizer sees an overrun.
  Kernel compile(const Node& node) const override {
    Kernel kernel = cpu_.compile(node);
    if (node.is<Update>()) return kernel;
    return {[kernel, bytes = node.byte_size()](const KernelCall& call) {
              const Buffer result = poisoned(bytes);
              const Buffer scratch = poisoned(kernel.scratch_bytes);
              kernel.run({call.sources, result.mutable_data(), scratch.mutable_data()});
              std::ranges::copy(result.bytes(), call.result);
            },
            kernel.scratch_bytes, kernel.table_bytes};
  }

 private:
  static Buffer poisoned(size_t bytes) {
    Buffer buffer = Buffer::allocate(bytes);
    std::fill_n(buffer.mutable_data(), bytes, std::byte{0xff});
    return buffer;
  }

  cpu::CpuBackend cpu_;
};

std::unique_ptr<Offload> open_tested_device([[maybe_unused]] const Planner& host) {
  if (test::tested_device() == Device::Cpu) return nullptr;
#ifdef PENLIGHT_VULKAN
  // One for the whole program, so that each pipeline is compiled once. The driver may be gone before statics are.
  static const auto* const gpu = new std::shared_ptr(vulkan::open_gpu(true, {}));
  return std::make_unique<Offload>(vulkan::make_accelerator(*gpu, host, false), Offload::Policy::Required);
#else
  fail(ErrorCode::Unsupported, "this build has no Vulkan to test");
#endif
}

}  // namespace

std::vector<std::string> simd_targets() {
  if (const char* only = std::getenv("PENLIGHT_TEST_SIMD")) return {std::string(find_target(only).name)};
  if (test::tested_device() != Device::Cpu) return {std::string(cpu::best_simd().name)};
  std::vector<std::string> names;
  for (const cpu::Simd& simd : cpu::supported_simd()) {
    if (names.empty() || !names.back().starts_with(simd.name.substr(0, simd.name.find('+'))))
      names.emplace_back(simd.name);
  }
  return names;
}

struct TestRuntime::Parts {
  Parts(const cpu::Simd& simd, int threads, Planner::Limits limits, Caches caches)
      : backend(threads, simd, caches), planner(backend, limits) {
    recorder.generator = &generator;
    evaluator.offload = offload.get();
  }

  Generator generator{0};
  PoisoningBackend backend;
  Planner planner;
  std::unique_ptr<Offload> offload = open_tested_device(planner);
  DeviceEvaluator evaluator{planner};
  Recorder recorder{evaluator};
  Recorder::Scope scope{recorder};
};

TestRuntime::TestRuntime(const std::string& target, int threads, Planner::Limits limits, Caches caches)
    : parts_(std::make_unique<Parts>(find_target(target.empty() ? simd_targets().front() : target), threads, limits,
                                     caches)) {}

TestRuntime::~TestRuntime() = default;

Planner& TestRuntime::planner() { return parts_->planner; }

uint64_t TestRuntime::fallback_nodes() { return parts_->offload ? parts_->offload->status().fallback_nodes : 0; }

std::vector<std::string> TestRuntime::flush() {
  std::vector<StepTime> steps;
  PlanRunner& runner = parts_->evaluator.host.runner;
  runner.profile = &steps;
  const std::unique_ptr<PlanRunner, void (*)(PlanRunner*)> stop(&runner, [](PlanRunner* r) { r->profile = nullptr; });
  parts_->recorder.flush();
  std::vector<std::string> kernels;
  kernels.reserve(steps.size());
  for (const StepTime& step : steps) kernels.push_back(step.description);
  return kernels;
}

}  // namespace penlight::impl
