#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <limits>

namespace penlight::impl {

/// What can stop a load or a call. By default nothing does.
struct Stops {
  using Clock = std::chrono::steady_clock;

  const std::atomic<bool>* flag = nullptr;
  Clock::time_point deadline = Clock::time_point::max();
  /// From Limits. 0 means none.
  int64_t milliseconds = 0;
  /// How many times `check_loop_step` may pass.
  int64_t steps = std::numeric_limits<int64_t>::max();
};

/// While it lives, the checks on this thread watch `stops`, and no others.
class CancellationScope {
 public:
  explicit CancellationScope(const Stops& stops);
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope();

  /// Null if there is none.
  static const CancellationScope* current();
  /// Whether `check_cancellation` would throw, now and from now on. Any thread may ask.
  bool is_due() const;

 private:
  friend void check_cancellation();
  friend void check_loop_step();

  Stops stops_;
  bool is_timed_by_limit_ = false;
  CancellationScope* previous_;
};

/// Throws if the call that this thread is making has been cancelled, or has run out of time.
void check_cancellation();
/// The same where a model's code repeats, which also counts a step.
void check_loop_step();

}  // namespace penlight::impl
