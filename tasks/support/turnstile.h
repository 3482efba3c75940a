#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "support/failure.h"

namespace penlight::tasks {

/// Lets calls through one at a time. A callback that called its own model would wait for ever, and gets an error.
class Turnstile {
 public:
  void lock() {
    require(holder_ != std::this_thread::get_id(), "a callback can't call the model that is calling it");
    mutex_.lock();
    holder_ = std::this_thread::get_id();
  }

  void unlock() {
    holder_ = std::thread::id();
    mutex_.unlock();
  }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_ = std::thread::id();
};

}  // namespace penlight::tasks
