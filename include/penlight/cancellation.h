#pragma once

#include <atomic>
#include <memory>

#include "penlight/export.h"

namespace penlight {

/// Stops calls from another thread. Copies are handles to the same cancellation, which can't be undone.
class PENLIGHT_API Cancellation {
 public:
  Cancellation();
  // There is no move, which would leave an empty handle behind.
  Cancellation(const Cancellation&) = default;
  Cancellation& operator=(const Cancellation&) = default;

  /// Makes the calls that were or will be given it fail with `ErrorCode::Cancelled`, at their next kernel or loop
  /// step. Kernels that compute a module's new state run to their end first, so that the state is never torn.
  void cancel() const noexcept { *flag_ = true; }
  bool is_cancelled() const noexcept { return *flag_; }

 private:
  friend class Module;

  std::shared_ptr<std::atomic<bool>> flag_;
};

}  // namespace penlight
