#pragma once

#include <atomic>
#include <functional>
#include <memory>

namespace penlight::impl {

/// Runs one job at a time beside the caller. A job is asked to stop, and waited for, when this goes or the process
/// exits: libraries that were open when the first job started are still whole then.
class BackgroundThread {
 public:
  /// It must not throw.
  using Job = std::function<void(const std::atomic<bool>& stop)>;

  BackgroundThread();
  ~BackgroundThread();

  /// Waits for the job before. Any other thread may call it.
  void start(Job job);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace penlight::impl
