#include "core/cancellation.h"

#include <utility>

#include "core/allowance.h"
#include "core/error.h"
#include "core/platform/process.h"

namespace penlight::impl {
namespace {

thread_local CancellationScope* innermost = nullptr;

}  // namespace

CancellationScope::CancellationScope(const Stops& stops) : stops_(stops), previous_(std::exchange(innermost, this)) {
  if (stops.milliseconds == 0) return;
  const Stops::Clock::time_point now = Stops::Clock::now();
  const std::chrono::milliseconds allowed(stops.milliseconds);
  is_timed_by_limit_ =
      stops.deadline > now && allowed < std::chrono::duration_cast<std::chrono::milliseconds>(stops.deadline - now);
  if (is_timed_by_limit_) stops_.deadline = now + allowed;
}

CancellationScope::~CancellationScope() { innermost = previous_; }

const CancellationScope* CancellationScope::current() { return innermost; }

bool CancellationScope::is_due() const {
  if (stops_.flag != nullptr) poll_host();
  return (stops_.flag != nullptr && *stops_.flag) ||
         (stops_.deadline != Stops::Clock::time_point::max() && Stops::Clock::now() >= stops_.deadline);
}

void check_cancellation() {
  const CancellationScope* scope = innermost;
  if (scope == nullptr || !scope->is_due()) return;
  const Stops& stops = scope->stops_;
  if (stops.flag != nullptr && *stops.flag) fail(ErrorCode::Cancelled, "the call was cancelled");
  if (!scope->is_timed_by_limit_) fail(ErrorCode::Cancelled, "the call's deadline has passed");
  fail_at_limit(ErrorCode::Cancelled, "milliseconds", fmt::format("the model ran for over {} ms", stops.milliseconds));
}

void check_loop_step() {
  check_cancellation();
  if (innermost == nullptr || --innermost->stops_.steps >= 0) return;
  fail_at_limit(ErrorCode::InvalidModel, "load_steps",
                fmt::format("the code that the file runs as it loads takes over {} steps", limits().load_steps));
}

}  // namespace penlight::impl
