// Device::Auto. The second time that a tape comes, it is copied for a trial, which a thread runs while calls go on.

#include <algorithm>
#include <chrono>
#include <utility>

#include "backends/gpu/mixed_run.h"
#include "backends/gpu/offload.h"
#include "backends/gpu/trial.h"
#include "backends/gpu/verdicts.h"
#include "core/platform/background_thread.h"

namespace penlight::impl {
namespace {

class ChosenOffload final : public Offload {
 public:
  ChosenOffload(std::shared_ptr<Accelerator> accelerator, Planner& host, int64_t settings,
                std::span<const std::byte> verdicts)
      : host_(host), settings_(settings), accelerator_(std::move(accelerator)), verdicts_(verdicts) {}

  std::vector<Buffer> evaluate(const Tape& tape, PlannedEvaluator& host, Journal* journal) override {
    const uint64_t id = tape.fingerprint() + settings_;
    const Step step = next_step(id, tape);
    if (step.verdict.kind == Kind::Faster) {
      try {
        return MixedRun{*step.accelerator, host, kWorthSubmitting, &fallback_nodes_}.evaluate(tape, journal);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::Device) throw;
        const std::lock_guard lock(mutex_);
        give_up(error.cause());
      }
    }
    // If the accelerator has lost any of the inputs, reading them says so.
    const auto reason = [&](const Site& /*site*/) { return step.accelerator ? step.verdict.reason() : ""; };
    if (step.verdict.kind != Kind::OnTrial) return evaluate_on_host(tape, host, journal, reason);
    return evaluate_for_trial(id, tape, step, [&] { return evaluate_on_host(tape, host, journal, reason); });
  }

  std::shared_ptr<Accelerator> accelerator() override {
    const std::lock_guard lock(mutex_);
    return accelerator_;
  }

  Status status() override {
    std::unique_lock lock(mutex_);
    Status status{{}, absence_, last_counts_, fallback_nodes_};
    if (!accelerator_) return status;
    status.counts = accelerator_->counts();
    if (has_won_) return {accelerator_->name(), {}, status.counts, status.fallback_nodes};
    status.absence = latest_.explanation(accelerator_->name());
    return status;
  }

  std::vector<std::byte> pipeline_cache() override {
    const std::lock_guard lock(mutex_);
    return accelerator_ ? accelerator_->save_cache(verdicts_.save()) : last_cache_;
  }

 private:
  using Kind = Verdict::Kind;
  // So that a model with endless shapes does not keep a slow GPU busy.
  static constexpr int kMostLosses = 16;

  struct Step {
    std::shared_ptr<Accelerator> accelerator;
    Verdict verdict;
    bool starts_trial = false;
  };

  Step next_step(uint64_t id, const Tape& tape) {
    const std::lock_guard lock(mutex_);
    if (!accelerator_) return {};
    Verdict& verdict = verdicts_.of(id);
    // Little work is still worth a trial once it has to fetch the state.
    const bool would_fetch = verdict.kind == Kind::TooSmall && has_inputs_on_device(tape);
    bool starts_trial = false;
    if (verdict.kind == Kind::New) {
      verdict.kind = Kind::Seen;
    } else if ((verdict.kind == Kind::Seen || would_fetch) && !is_trying_) {
      const double work = largest_share(tape, *accelerator_);
      starts_trial = is_trying_ = work >= (would_fetch ? 1 : kWorthSubmitting);
      verdict.kind = starts_trial ? Kind::OnTrial : Kind::TooSmall;
    }
    act_on(verdict);
    return {accelerator_, verdict, starts_trial};
  }

  void act_on(const Verdict& verdict) {
    // A call's small tapes say less about it than its large ones.
    if (verdict.kind != Kind::TooSmall || latest_.kind <= Kind::Seen) latest_ = verdict;
    has_won_ = has_won_ || verdict.kind == Kind::Faster;
    if (verdict.kind != Kind::Wrong && (has_won_ || losses_ < kMostLosses)) return;
    const std::shared_ptr<Accelerator> given_up = accelerator_;
    give_up(verdict.explanation(given_up->name()));
    try {
      last_cache_ = given_up->save_cache(verdicts_.save());
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next load will only have to try again.
    }
  }

  void give_up(const std::string& reason) {
    if (!accelerator_) return;
    last_counts_ = accelerator_->counts();
    absence_ = reason;
    accelerator_ = nullptr;
  }

  std::vector<Buffer> evaluate_for_trial(uint64_t id, const Tape& tape, const Step& step,
                                         FunctionRef<std::vector<Buffer>()> evaluate) {
    using Clock = std::chrono::steady_clock;
    std::shared_ptr<Trial> trial;
    // A trial that can't be made must not fail the call.
    const auto attempt = [&](FunctionRef<void()> part) {
      try {
        part();
      } catch (const std::exception&) {
        trial = nullptr;
        end_trial(id, Kind::Untested);
      }
    };
    const bool fetches = has_inputs_on_device(tape);
    Clock::time_point start = Clock::now();
    if (step.starts_trial) attempt([&] { trial = std::make_shared<Trial>(tape); });
    if (!fetches) start = Clock::now();
    std::vector<Buffer> outputs;
    try {
      outputs = evaluate();
    } catch (...) {
      if (trial) end_trial(id, Kind::Seen);
      throw;
    }
    note_cpu_time(id, std::chrono::duration<float, std::milli>(Clock::now() - start).count());
    if (trial) attempt([&] { start_trial(id, std::move(trial), outputs); });
    return outputs;
  }

  void note_cpu_time(uint64_t id, float milliseconds) {
    const std::lock_guard lock(mutex_);
    float& least = verdicts_.of(id).cpu_milliseconds;
    if (least == 0 || milliseconds < least) least = milliseconds;
  }

  void start_trial(uint64_t id, std::shared_ptr<Trial> trial, std::span<const Buffer> outputs) {
    trial->expect(outputs);
    thread_.start([this, id, shared = std::move(trial)](const std::atomic<bool>& stop) mutable {
      try {
        run_trial(id, std::move(shared), stop);
      } catch (const std::exception&) {
        end_trial(id, Kind::Untested);
      }
    });
  }

  void run_trial(uint64_t id, std::shared_ptr<Trial> trial, const std::atomic<bool>& stop) {
    Trial::Outcome outcome;
    std::string failure;
    try {
      if (const std::shared_ptr<Accelerator> tried = accelerator()) outcome = trial->run(*tried, host_, stop);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Device) throw;
      failure = error.cause();
    }
    trial = nullptr;

    const std::lock_guard lock(mutex_);
    is_trying_ = false;
    if (!failure.empty()) give_up(failure);
    if (!accelerator_) return;
    Verdict& verdict = verdicts_.of(id);
    verdict.error = static_cast<float>(outcome.error);
    verdict.gpu_milliseconds = static_cast<float>(outcome.milliseconds);
    verdict.kind = outcome.error > 0                                     ? Kind::Wrong
                   : verdict.gpu_milliseconds < verdict.cpu_milliseconds ? Kind::Faster
                                                                         : Kind::Slower;
    if (verdict.kind == Kind::Slower && !has_won_) {
      ++losses_;
      accelerator_->release_memory();
    }
    act_on(verdict);
  }

  void end_trial(uint64_t id, Kind kind) {
    const std::lock_guard lock(mutex_);
    is_trying_ = false;
    latest_.kind = verdicts_.of(id).kind = kind;
  }

  Planner& host_;
  const int64_t settings_;
  std::atomic<uint64_t> fallback_nodes_ = 0;

  std::mutex mutex_;
  std::shared_ptr<Accelerator> accelerator_;
  Verdicts verdicts_;
  Verdict latest_;
  bool is_trying_ = false;
  bool has_won_ = false;
  int losses_ = 0;
  // What is left of an accelerator that has been given up.
  std::string absence_;
  Accelerator::Counts last_counts_;
  std::vector<std::byte> last_cache_;

  BackgroundThread thread_;  // Last, so that it stops first.
};

}  // namespace

std::unique_ptr<Offload> offload_if_better(std::shared_ptr<Accelerator> accelerator, Planner& host, int64_t settings,
                                           std::span<const std::byte> verdicts) {
  return std::make_unique<ChosenOffload>(std::move(accelerator), host, settings, verdicts);
}

}  // namespace penlight::impl
