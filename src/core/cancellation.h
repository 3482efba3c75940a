#pragma once

#include <atomic>

namespace penlight::impl {

/// While it lives, `check_cancellation` on this thread watches `flag`, or nothing if that is null.
class CancellationScope {
 public:
  explicit CancellationScope(const std::atomic<bool>* flag);
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope();

 private:
  const std::atomic<bool>* previous_;
};

/// Throws if the call that this thread is making has been cancelled.
void check_cancellation();

}  // namespace penlight::impl
