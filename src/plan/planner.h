#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "plan/plan_cache.h"
#include "plan/plan_runner.h"

namespace penlight::impl {

/// Makes and keeps one model's plans for one device, and the folded and packed weights that they share. It is safe to
/// share.
class Planner {
 public:
  struct Limits {
    /// For larger, faster forms of the weights.
    size_t extra_weight_bytes = 0;
    size_t plan_bytes = size_t{8} << 20;
  };
  struct Statistics {
    size_t plans_made = 0;
    size_t plans_kept = 0;
    size_t folds_made = 0;
    size_t folded_bytes = 0;
  };

  Planner(const HostBackend& backend, Limits limits, Quantize quantize = Quantize::None);
  /// `host` computes the constants.
  Planner(const Backend& backend, const HostBackend& host, Limits limits)
      : backend_(backend), host_(host), limits_(limits) {}

  const HostBackend& host() const { return host_; }
  bool quantizes() const { return quantize_ != Quantize::None; }
  bool has_plan(const Tape& tape);
  /// It is of the back end's own type.
  std::shared_ptr<const CachedPlan> plan_for(const Tape& tape);
  Statistics statistics();
  /// The folds go with them. Each weight will get the form that it had.
  void forget_plans();

 private:
  class Advice;

  std::shared_ptr<const CachedPlan> make_plan(const Tape& tape);
  void replace_constants(Graph& graph, const Tape& tape);
  Buffer compute_constant(const Tape& tape, PlanRunner& runner);
  std::shared_ptr<const Buffer> keep(std::vector<int64_t> key, FunctionRef<Buffer()> make);
  void note_source(uint64_t constant_id, const Buffer& source);
  size_t forget_unused_folds();
  void trim();

  const Backend& backend_;
  const HostBackend& host_;
  const Limits limits_;
  Quantize quantize_ = Quantize::None;
  std::mutex mutex_;
  PlanCache plans_;
  /// By the key and the parameters of their tapes. A value lives as long as a plan uses it.
  std::map<std::vector<int64_t>, std::weak_ptr<const Buffer>> folds_;
  std::set<uint64_t> folded_sources_;
  uint64_t folded_source_bytes_ = 0;
  std::map<uint64_t, bool> grants_;
  uint64_t granted_bytes_ = 0;
  std::map<uint64_t, WeightAdvice::Range> ranges_;
  Statistics statistics_;
};

/// The evaluator of one call at a time: it runs a planner's plans in an arena of its own.
class PlannedEvaluator final : public Evaluator {
 public:
  explicit PlannedEvaluator(Planner& planner) : planner_(planner) {}

  std::vector<Buffer> evaluate(const Tape& tape, Journal* journal) override;
  bool has_kernel(PrimitiveBytes fused, OperandTypes operands) override {
    // Only a plain lookup's table can be quantized.
    if (fused.as<Bags>() != nullptr && planner_.quantizes()) return false;
    return planner_.host().has_kernel(fused, operands);
  }
  const std::weak_ptr<const Plan>& last_plan() const { return last_plan_; }

  PlanRunner runner;

 private:
  Planner& planner_;
  std::weak_ptr<const Plan> last_plan_;
};

}  // namespace penlight::impl
