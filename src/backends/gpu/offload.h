#pragma once

#include <memory>
#include <string>

#include "backends/gpu/accelerator.h"
#include "plan/planner.h"

namespace penlight::impl {

/// Decides where one module's tapes run. It is safe to share.
class Offload {
 public:
  struct Status {
    /// The accelerator's name, or nothing if it is not in use.
    std::string name;
    /// Why it is not.
    std::string absence;
    Accelerator::Counts counts = {};
    uint64_t fallback_nodes = 0;
  };

  virtual ~Offload() = default;

  /// `host` computes what the accelerator does not, and its runner's profile gets the kernels of both.
  virtual std::vector<Buffer> evaluate(const Tape& tape, PlannedEvaluator& host, Journal* journal) = 0;
  /// The same in a call that has had very many tapes, as a loop has that reads a value at each step.
  virtual std::vector<Buffer> evaluate_in_loop(const Tape& tape, PlannedEvaluator& host, Journal* journal) {
    return evaluate(tape, host, journal);
  }
  /// Whether this fused primitive should be spelled out, for an accelerator that has no kernel for it.
  virtual bool takes_decomposition(PrimitiveBytes /*fused*/, OperandTypes /*operands*/) { return false; }
  /// Null if there is none, or if it has been given up.
  virtual std::shared_ptr<Accelerator> accelerator() = 0;
  virtual Status status() = 0;
  virtual std::vector<std::byte> pipeline_cache() = 0;
};

std::unique_ptr<Offload> offload_nothing(std::string reason);

/// The accelerator computes all that it can, and its failure is the call's.
std::unique_ptr<Offload> offload_always(std::shared_ptr<Accelerator> accelerator);

/// A tape runs on the CPU until a trial has found the accelerator right and faster for it, and all do once that has
/// failed. `verdicts` are the notes of an earlier cache, and count if they were reached under the same `settings`.
std::unique_ptr<Offload> offload_if_better(std::shared_ptr<Accelerator> accelerator, Planner& host, int64_t settings,
                                           std::span<const std::byte> verdicts);

}  // namespace penlight::impl
