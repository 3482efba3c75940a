#pragma once

#include <optional>

#include "backends/gpu/offload.h"
#include "backends/gpu/self_check.h"

namespace penlight::impl {

/// The evaluator of one call at a time, on whichever devices its module has.
class DeviceEvaluator final : public Evaluator {
 public:
  struct Check {
    double tolerance = 0;
    std::optional<Mismatch> first_mismatch;
  };

  explicit DeviceEvaluator(Planner& planner) : host(planner) {}

  std::vector<Buffer> evaluate(const Tape& tape, Journal* journal) override {
    if (offload == nullptr) return host.evaluate(tape, journal);
    if (check == nullptr) {
      const bool is_in_loop = tapes_in_call && ++*tapes_in_call > kManyTapes;
      return is_in_loop ? offload->evaluate_in_loop(tape, host, journal) : offload->evaluate(tape, host, journal);
    }
    const std::shared_ptr<Accelerator> accelerator = offload->accelerator();
    if (!accelerator) fail(ErrorCode::Device, "there is no GPU to check: {}", offload->status().absence);
    if (!check->first_mismatch) check->first_mismatch = find_mismatch(tape, *accelerator, host, check->tolerance);
    return evaluate_on_host(tape, host, journal, [](const Site& /*site*/) { return std::string_view(); });
  }

  bool has_kernel(PrimitiveBytes fused, OperandTypes operands) override {
    // Spelled out, these two cost the CPU little, and let a GPU keep the data.
    const bool only_gathers = fused.as<Sample>() != nullptr || fused.as<Bags>() != nullptr;
    if (only_gathers && offload != nullptr && offload->accelerator()) return false;
    return (offload == nullptr || !offload->takes_decomposition(fused, operands)) && host.has_kernel(fused, operands);
  }

  PlannedEvaluator host;
  /// Null for the CPU alone.
  Offload* offload = nullptr;
  /// While it is set, the accelerator is compared with the CPU, and the CPU's results are the ones that count.
  Check* check = nullptr;
  /// They are counted only if this is set.
  std::optional<int64_t> tapes_in_call;

 private:
  static constexpr int64_t kManyTapes = 256;
};

}  // namespace penlight::impl
