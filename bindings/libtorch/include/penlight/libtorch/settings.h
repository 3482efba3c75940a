#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "penlight/libtorch/error.h"

namespace penlight {
namespace libtorch {

// Penlight records no gradients, so these guards have nothing to switch. Their destructors keep compilers from calling
// them unused.
// NOLINTBEGIN(modernize-use-equals-default)
struct NoGradGuard {
  ~NoGradGuard() {}
};
struct InferenceMode {
  explicit InferenceMode(bool /*enabled*/ = true) {}
  ~InferenceMode() {}
};
// NOLINTEND(modernize-use-equals-default)
using AutoGradMode = InferenceMode;
using AutoNonVariableTypeMode = InferenceMode;

enum class QEngine { NoQEngine, FBGEMM, QNNPACK };

/// A quantized model runs whichever engine it was prepared for, so the choice is only remembered.
class Context {
 public:
  const std::vector<QEngine>& supportedQEngines() const { return engines_; }
  QEngine qEngine() const { return engine_; }
  void setQEngine(QEngine engine) { engine_ = engine; }

 private:
  const std::vector<QEngine> engines_{QEngine::NoQEngine, QEngine::FBGEMM, QEngine::QNNPACK};
  std::atomic<QEngine> engine_{QEngine::QNNPACK};
};

inline Context& globalContext() {
  static Context context;
  return context;
}

namespace detail {

inline std::atomic<int>& thread_count() {
  static std::atomic<int> count{0};
  return count;
}

}  // namespace detail

/// For the modules that are loaded afterwards.
inline void set_num_threads(int count) {
  if (count < 1) throw Error("the number of threads must be at least 1, got " + std::to_string(count));
  detail::thread_count() = count;
}

}  // namespace libtorch
}  // namespace penlight
