#include "core/platform/background_thread.h"

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace penlight::impl {
namespace {

class RunningJobs {
 public:
  static RunningJobs& all() {
    static RunningJobs* const jobs = (static_cast<void>(std::atexit([] { all().stop(); })), new RunningJobs);
    return *jobs;
  }

  void add(std::atomic<bool>& stop) {
    const std::lock_guard lock(mutex_);
    stops_.push_back(&stop);
    if (is_exiting_) stop = true;
  }

  void remove(std::atomic<bool>& stop) {
    const std::lock_guard lock(mutex_);
    std::erase(stops_, &stop);
    has_changed_.notify_all();
  }

 private:
  void stop() {
    std::unique_lock lock(mutex_);
    is_exiting_ = true;
    for (std::atomic<bool>* each : stops_) *each = true;
    has_changed_.wait(lock, [&] { return stops_.empty(); });
  }

  std::mutex mutex_;
  std::condition_variable has_changed_;
  std::vector<std::atomic<bool>*> stops_;
  bool is_exiting_ = false;
};

}  // namespace

struct BackgroundThread::State {
  std::mutex mutex;
  std::atomic<bool> stop = false;
  std::thread thread;
};

BackgroundThread::BackgroundThread() : state_(std::make_unique<State>()) {}

BackgroundThread::~BackgroundThread() {
  state_->stop = true;
  if (state_->thread.joinable()) state_->thread.join();
}

void BackgroundThread::start(Job job) {
  const std::lock_guard lock(state_->mutex);
  if (state_->thread.joinable()) state_->thread.join();
  std::atomic<bool>& stop = state_->stop;
  RunningJobs::all().add(stop);
  try {
    state_->thread = std::thread([&stop, own = std::move(job)]() mutable {
      std::exchange(own, nullptr)(stop);
      RunningJobs::all().remove(stop);
    });
  } catch (...) {
    RunningJobs::all().remove(stop);
    throw;
  }
}

}  // namespace penlight::impl
