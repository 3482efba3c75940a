#pragma once

#include <atomic>

#include "backends/gpu/accelerator.h"
#include "plan/planner.h"

namespace penlight::impl {

/// A submission and its wait take some hundred microseconds, in which a core does about this much.
constexpr double kWorthSubmitting = 1 << 22;
constexpr std::string_view kTooSmall = "it is too little work to send to the GPU";

/// Computes a tape on an accelerator, and on the CPU what that refuses.
struct MixedRun {
  Accelerator& accelerator;
  PlannedEvaluator& host;
  /// Between the CPU's regions, one of less work stays there too.
  double least_work = 0;
  std::atomic<uint64_t>* fallback_nodes = nullptr;

  std::vector<Buffer> evaluate(const Tape& tape, Journal* journal) const;
};

/// The work of the largest part of the tape that the accelerator could take at once.
double largest_share(const Tape& tape, const Accelerator& accelerator);

bool has_inputs_on_device(const Tape& tape);

/// On the CPU, wherever the inputs lie. In a profile, `reason_for` gives each kernel's reason for running there.
std::vector<Buffer> evaluate_on_host(const Tape& tape, PlannedEvaluator& host, Journal* journal,
                                     FunctionRef<std::string_view(const Site&)> reason_for);

}  // namespace penlight::impl
