#include "core/thread_pool.h"

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace penlight::impl {
namespace {

// Long enough to bridge the gap between two kernels of a call, and short enough not to matter between calls.
constexpr auto kSpinTime = std::chrono::microseconds(200);

// Yields as it spins, so that a thread with real work gets the core if there are too few.
template <class Condition>
bool spin_until(Condition done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

int available_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

class ThreadPool::Workers {
 public:
  explicit Workers(int count) : wanted_(count) {}

  ~Workers() {
    stopping_ = true;
    wake(work_posted_);
    for (std::thread& thread : threads_) thread.join();
  }

  /// False, with nothing done, if another caller has the workers.
  bool try_run(int64_t count, const FunctionRef<void(int64_t, int)>& task) {
    if (taken_.exchange(true)) return false;
    start_threads();
    task_ = &task;
    count_ = count;
    failed_index_ = count;
    unfinished_ = count;
    unclaimed_ = count;
    if (sleepers_ > 0) wake(work_posted_);

    work(0);
    const auto finished = [&] { return unfinished_ == 0; };
    if (!spin_until(finished)) sleep_until(work_finished_, finished);

    const std::exception_ptr failure = std::exchange(failure_, nullptr);
    taken_ = false;
    if (failure) std::rethrow_exception(failure);
    return true;
  }

 private:
  void start_threads() noexcept {
    try {
      while (std::ssize(threads_) < wanted_) threads_.emplace_back(&Workers::serve, this, threads_.size() + 1);
    } catch (const std::exception&) {
      wanted_ = static_cast<int>(threads_.size());  // The system has no more threads to give; fewer will do.
    }
  }

  void serve(size_t thread) {
    const auto called = [&] { return unclaimed_ > 0 || stopping_; };
    while (!stopping_) {
      if (!spin_until(called)) sleep_until(work_posted_, called);
      work(static_cast<int>(thread));
    }
  }

  // A claimed task keeps its loop open, so the loop's fields are stable from the claim until the task is counted done.
  void work(int thread) {
    for (int64_t left = unclaimed_; left > 0;) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      run_task(count_ - left, thread);
      if (--unfinished_ == 0 && sleepers_ > 0) wake(work_finished_);
      left = unclaimed_;
    }
  }

  void run_task(int64_t index, int thread) {
    try {
      (*task_)(index, thread);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (index < failed_index_) {
        failed_index_ = index;
        failure_ = std::current_exception();
      }
    }
  }

  template <class Condition>
  void sleep_until(std::condition_variable& signal, Condition done) {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    signal.wait(lock, done);
    --sleepers_;
  }

  void wake(std::condition_variable& signal) {
    const std::lock_guard lock(mutex_);
    signal.notify_all();
  }

  int wanted_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable work_posted_;
  std::condition_variable work_finished_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> taken_ = false;
  std::atomic<bool> stopping_ = false;

  const FunctionRef<void(int64_t, int)>* task_ = nullptr;
  int64_t count_ = 0;
  std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<int64_t> unfinished_ = 0;
  int64_t failed_index_ = 0;
  std::exception_ptr failure_;
};

ThreadPool::ThreadPool(int threads)
    : size_(threads), workers_(threads > 1 ? std::make_unique<Workers>(threads - 1) : nullptr) {}

ThreadPool::~ThreadPool() = default;

void ThreadPool::run(int64_t count, FunctionRef<void(int64_t, int)> task) {
  if (count > 1 && workers_ && workers_->try_run(count, task)) return;
  for (int64_t index = 0; index < count; ++index) task(index, 0);
}

}  // namespace penlight::impl
