#pragma once

#include <chrono>

namespace penlight {
namespace libtorch {

/// The time since it was made or last started.
class Timer {
 public:
  void Start() { start_ = std::chrono::steady_clock::now(); }
  float Seconds() const { return std::chrono::duration<float>(std::chrono::steady_clock::now() - start_).count(); }
  float MilliSeconds() const { return Seconds() * 1e3F; }
  float MicroSeconds() const { return Seconds() * 1e6F; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace libtorch
}  // namespace penlight

namespace caffe2 {
using ::penlight::libtorch::Timer;
}
