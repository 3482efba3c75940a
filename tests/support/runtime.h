#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/platform/cores.h"
#include "graph/record.h"
#include "plan/planner.h"

namespace penlight::impl {

/// The SIMD targets that this CPU runs, the fastest first, each with its best extension for int8. If
/// PENLIGHT_TEST_SIMD names one, it is the only one, and its absence is an error.
std::vector<std::string> simd_targets();

/// While one lives, tensor operations on this thread are recorded, planned and run on the tested device.
class TestRuntime {
 public:
  /// An empty target is the first of `simd_targets()`.
  explicit TestRuntime(const std::string& target = "", int threads = 1, Planner::Limits limits = {size_t{64} << 20},
                       Caches caches = {}, Quantize quantize = Quantize::None, bool multiplies_halves = false);
  ~TestRuntime();

  Planner& planner();
  /// How many primitives the tested device has left to the CPU.
  uint64_t fallback_nodes();
  /// Flushes the tape, and returns what its kernels were, such as "conv+bias+clamp".
  std::vector<std::string> flush();

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace penlight::impl
