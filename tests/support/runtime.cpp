#include "support/runtime.h"

#include <algorithm>
#include <cstdlib>
#include <deque>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/device_evaluator.h"
#include "backends/vulkan/vulkan_accelerator.h"
#include "graph/generator.h"
#include "graph/recorder.h"
#include "support/fenced_memory.h"
#include "support/model_fixture.h"

namespace penlight::impl {
namespace {

const cpu::Simd& find_target(std::string_view name) {
  const auto targets = cpu::supported_simd();
  const auto found = std::ranges::find(targets, name, &cpu::Simd::name);
  require(found != targets.end(), "this CPU does not run the SIMD target {}", name);
  return *found;
}

// Fills a kernel's result and scratch memory with NaN first, so that reading either before writing it shows. Those and
// copies of its operands end at guard pages.
class PoisoningBackend final : public HostBackend {
 public:
  PoisoningBackend(int threads, const cpu::Simd& simd, Caches caches, bool multiplies_halves)
      : cpu_(threads, simd, {{0}, false, caches}, multiplies_halves) {}

  bool takes_epilogue(const Node& node) const override { return cpu_.takes_epilogue(node); }
  bool takes_activation(const Node& node, ElementOp op) const override { return cpu_.takes_activation(node, op); }
  std::optional<Pack> packing(const Node& node, const View& weights, WeightAdvice::Range codes) const override {
    return cpu_.packing(node, weights, codes);
  }
  std::optional<Pack> larger_packing(const Node& node, const View& weights) const override {
    return cpu_.larger_packing(node, weights);
  }
  std::optional<Dims> operand_order(const Node& node, int operand) const override {
    return cpu_.operand_order(node, operand);
  }
  std::optional<Dims> result_order(const Node& node) const override { return cpu_.result_order(node); }
  bool has_kernel(PrimitiveBytes fused, OperandTypes operands) const override {
    return cpu_.has_kernel(fused, operands);
  }
  bool reads_stored_weights(const Node& node) const override { return cpu_.reads_stored_weights(node); }
  bool has_byte_kernels() const override { return cpu_.has_byte_kernels(); }
  std::optional<DType> half_dtype() const override { return cpu_.half_dtype(); }
  HalfKernel half_kernel(const Node& node) const override { return cpu_.half_kernel(node); }
  bool has_decoder_kernels() const override { return cpu_.has_decoder_kernels(); }
  int64_t rounded_row_bytes(int64_t depth) const override { return cpu_.rounded_row_bytes(depth); }
  bool runs_in_strips(std::span<const StripStage> stages) const override { return cpu_.runs_in_strips(stages); }
  size_t least_streamed_bytes() const override { return cpu_.least_streamed_bytes(); }

  Kernel kernel_for(const Node& node) const override {
    Kernel kernel = cpu_.kernel_for(node);
    if (node.is_update()) return kernel;
    return {[kernel, node](const KernelCall& call) { run_fenced(kernel, node, call); }, kernel.scratch_bytes,
            kernel.table_bytes, kernel.slow_path};
  }

 private:
  static void run_fenced(const Kernel& kernel, const Node& node, const KernelCall& call) {
    thread_local std::deque<test::FencedMemory> memory;
    memory.resize(std::max(memory.size(), 2 + call.sources.size()));
    std::byte* result = memory[0].take(node.byte_size(), 1);
    std::byte* scratch = memory[1].take(kernel.scratch_bytes, Buffer::kAlignment);
    std::vector<KernelCall::Source> sources;
    for (const KernelCall::Source& source : call.sources) {
      const Operand& operand = node.operands[sources.size()];
      const size_t extent = operand.view.extent() * size_of(operand.dtype);
      std::byte* copy = memory[2 + sources.size()].take(source.offset + extent, 1);
      std::copy_n(source.start + source.offset, extent, copy + source.offset);
      sources.push_back({copy, source.offset});
    }
    kernel.run({sources, result, scratch});
    if (!memory[0].has_clean_margins() || !memory[1].has_clean_margins())
      throw std::logic_error("a kernel wrote outside its memory");
    std::copy_n(result, node.byte_size(), call.result);
  }

  cpu::CpuBackend cpu_;
};

std::unique_ptr<Offload> open_tested_device([[maybe_unused]] const Planner& host) {
  if (test::tested_device() == Device::Cpu) return nullptr;
#ifdef PENLIGHT_VULKAN
  // One for the whole program, so that each pipeline is compiled once. The driver may be gone before statics are.
  static const auto* const gpu = new std::shared_ptr(vulkan::open_gpu(true));
  return offload_always(vulkan::make_accelerator(*gpu, host, vulkan::Precision::Full));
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
  Parts(const cpu::Simd& simd, int threads, Planner::Limits limits, Caches caches, Quantize quantize,
        bool multiplies_halves)
      : backend(threads, simd, caches, multiplies_halves), planner(backend, limits, quantize) {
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

TestRuntime::TestRuntime(const std::string& target, int threads, Planner::Limits limits, Caches caches,
                         Quantize quantize, bool multiplies_halves)
    : parts_(std::make_unique<Parts>(find_target(target.empty() ? simd_targets().front() : target), threads, limits,
                                     caches, quantize, multiplies_halves)) {}

TestRuntime::~TestRuntime() = default;

Planner& TestRuntime::planner() { return parts_->planner; }

uint64_t TestRuntime::fallback_nodes() { return parts_->offload ? parts_->offload->status().fallback_nodes : 0; }

std::vector<std::string> TestRuntime::flush() {
  std::vector<KernelTiming> steps;
  PlanRunner& runner = parts_->evaluator.host.runner;
  runner.profile = &steps;
  const std::unique_ptr<PlanRunner, void (*)(PlanRunner*)> stop(&runner, [](PlanRunner* r) { r->profile = nullptr; });
  parts_->recorder.flush();
  std::vector<std::string> kernels;
  kernels.reserve(steps.size());
  for (const KernelTiming& step : steps) kernels.push_back(step.description);
  return kernels;
}

}  // namespace penlight::impl
