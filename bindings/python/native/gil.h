#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

namespace penlight::python {

/// Like nanobind's gil_scoped_release, but for a daemon thread that comes back while Python is exiting. Python before
/// 3.14 ends such a thread by unwinding it, which would abort the process.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() { restore(); }

  /// Holds the GIL again while `work` runs, which must not throw.
  template <class Work>
  void holding(const Work& work) {
    restore();
    try {
      work();
    } catch (...) {
      for (;;) pause();
    }
    state_ = PyEval_SaveThread();
  }

 private:
  void restore() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) pause();
    }
  }

  PyThreadState* state_ = PyEval_SaveThread();
};

/// `function`, made to run without the GIL.
template <class Function>
auto without_gil(Function function) {
  return [function](auto... arguments) {
    const ReleasedGil released;
    return function(arguments...);
  };
}

}  // namespace penlight::python
