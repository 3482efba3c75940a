#pragma once

#include <atomic>

#include "backends/gpu/accelerator.h"
#include "core/allowance.h"
#include "plan/planner.h"

namespace penlight::impl {

/// A copy of one evaluation on the CPU, for an accelerator to repeat later, on any thread.
class Trial {
 public:
  struct Outcome {
    /// As `Mismatch::error`, or 0 if the results agree as closely as they can be expected to.
    double error = 0;
    double milliseconds = 0;
  };

  /// Before the evaluation, which may overwrite its inputs.
  explicit Trial(const Tape& tape);
  void expect(std::span<const Buffer> outputs);

  /// It is cancelled if `stop` is set.
  Outcome run(Accelerator& accelerator, Planner& host, const std::atomic<bool>& stop);

 private:
  void move_state_to(Accelerator& accelerator);

  /// An account of its own, so that the copies make no call fail.
  Allowance::Owner allowance_;
  Tape tape_;
  std::vector<Buffer> expected_;
};

}  // namespace penlight::impl
