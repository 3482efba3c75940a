#pragma once

#include <string>
#include <vector>

#include "plan/plan.h"

namespace penlight::impl {

struct KernelTiming {
  Site site;
  std::string description;
  double milliseconds;
  bool on_accelerator = false;
  /// Why a launch that was meant for an accelerator ran on the CPU.
  std::string_view fallback_reason = {};
  std::string_view slow_path = {};
};

/// Runs plans, one at a time, in an arena that it keeps and grows.
class PlanRunner {
 public:
  /// `plan` was made for a tape with `tape`'s key, and `inputs` stand in for the tape's own. The rest is as for
  /// `Evaluator::evaluate`.
  std::vector<Buffer> run(const Plan& plan, const Tape& tape, std::span<const Buffer> inputs, Journal* journal);

  /// While it is set, each launch's time is appended there.
  std::vector<KernelTiming>* profile = nullptr;

 private:
  void launch_kernel(const Plan::Launch& launch, const Plan& plan, const Tape& tape, std::span<const Buffer> inputs,
                     const std::vector<Buffer>& outputs, Journal* journal);

  /// Whether the plan's steady results are still there. If not, this makes room for them.
  bool has_steady_results(const Plan& plan, const Tape& tape, std::span<const Buffer> inputs);

  struct Kept {
    uint64_t plan = 0;  // Its serial, once the results are whole.
    std::vector<Buffer> inputs;
    std::vector<int64_t> parameters;
    Buffer results;
  };

  Buffer arena_;
  Kept kept_;
  std::vector<KernelCall::Source> sources_;
};

}  // namespace penlight::impl
