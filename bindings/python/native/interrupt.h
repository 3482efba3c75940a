#pragma once

#include "penlight/c_api.h"

namespace penlight::python {

/// While it lives, SIGINT cancels a call, and then reaches Python's handler as usual. Python itself would act on the
/// signal only once the call had returned. Only the main thread may make one.
class CancelOnInterrupt {
 public:
  /// With null, it does nothing.
  explicit CancelOnInterrupt(penlight_cancellation* cancellation);
  CancelOnInterrupt(const CancelOnInterrupt&) = delete;
  CancelOnInterrupt& operator=(const CancelOnInterrupt&) = delete;
  ~CancelOnInterrupt();

 private:
  bool is_installed_ = false;
};

}  // namespace penlight::python
