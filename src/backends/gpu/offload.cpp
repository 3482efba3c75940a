#include "backends/gpu/offload.h"

#include <utility>

#include "backends/gpu/mixed_run.h"

namespace penlight::impl {
namespace {

class NoOffload final : public Offload {
 public:
  explicit NoOffload(std::string reason) : reason_(std::move(reason)) {}

  std::vector<Buffer> evaluate(const Tape& tape, PlannedEvaluator& host, Journal* journal) override {
    return host.evaluate(tape, journal);
  }
  std::shared_ptr<Accelerator> accelerator() override { return nullptr; }
  Status status() override { return {{}, reason_}; }
  std::vector<std::byte> pipeline_cache() override { return {}; }

 private:
  std::string reason_;
};

class RequiredOffload final : public Offload {
 public:
  explicit RequiredOffload(std::shared_ptr<Accelerator> accelerator) : accelerator_(std::move(accelerator)) {}

  std::vector<Buffer> evaluate(const Tape& tape, PlannedEvaluator& host, Journal* journal) override {
    return MixedRun{*accelerator_, host, 0, &fallback_nodes_}.evaluate(tape, journal);
  }

  std::vector<Buffer> evaluate_in_loop(const Tape& tape, PlannedEvaluator& host, Journal* journal) override {
    // The round trip would take a hundred times as long as the work.
    constexpr double kTrivialWork = 1 << 14;
    if (has_inputs_on_device(tape) || largest_share(tape, *accelerator_) > kTrivialWork)
      return evaluate(tape, host, journal);
    fallback_nodes_ += tape.size() - tape.inputs().size();
    return evaluate_on_host(tape, host, journal, [](const Site& /*site*/) { return kTooSmall; });
  }

  bool takes_decomposition(PrimitiveBytes fused, OperandTypes operands) override {
    if (accelerator_->has_kernel(fused, operands)) return false;
    if (fused.as<Attention>() == nullptr) return true;
    // The CPU needs no score matrix, and this one would be too large for a GPU.
    constexpr double kMostScores = 1 << 26;
    const Dims& query = operands[Attention::kQuery].sizes;
    const Dims& keys = operands[Attention::kKey].sizes;
    return static_cast<double>(numel(query.slice(0, query.size() - 1))) * static_cast<double>(keys[keys.size() - 2]) <=
           kMostScores;
  }

  std::shared_ptr<Accelerator> accelerator() override { return accelerator_; }
  Status status() override { return {accelerator_->name(), {}, accelerator_->counts(), fallback_nodes_}; }
  std::vector<std::byte> pipeline_cache() override { return accelerator_->save_cache({}); }

 private:
  const std::shared_ptr<Accelerator> accelerator_;
  std::atomic<uint64_t> fallback_nodes_ = 0;
};

}  // namespace

std::unique_ptr<Offload> offload_nothing(std::string reason) { return std::make_unique<NoOffload>(std::move(reason)); }

std::unique_ptr<Offload> offload_always(std::shared_ptr<Accelerator> accelerator) {
  return std::make_unique<RequiredOffload>(std::move(accelerator));
}

}  // namespace penlight::impl
