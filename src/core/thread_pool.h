#pragma once

#include <cstdint>
#include <memory>

#include "core/function_ref.h"

namespace penlight::impl {

/// The cores that this process may run on.
int available_cores();

/// Runs loops on the calling thread and on workers, which start at the first loop and sleep when there is none.
///
/// The caller waits only for tasks that a worker has begun, never for a worker to wake up, so having more threads than
/// cores costs little.
class ThreadPool {
 public:
  /// `threads` counts the caller.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return size_; }

  /// Calls `task(index, thread)` for each index below `count`. `thread` is below `size()`, and no two tasks of one loop
  /// have it at once. While another caller has the workers, the loop runs on this thread alone. If tasks throw, the
  /// exception of the lowest index is rethrown.
  void run(int64_t count, FunctionRef<void(int64_t, int)> task);

 private:
  class Workers;

  int size_;
  std::unique_ptr<Workers> workers_;
};

}  // namespace penlight::impl
