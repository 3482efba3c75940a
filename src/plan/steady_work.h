#pragma once

#include <vector>

#include "plan/graph.h"

namespace penlight::impl {

/// The nodes that depend on a steady input and on nothing else that varies, so that a run can often skip them.
class SteadyWork {
 public:
  explicit SteadyWork(const Graph& graph);

  bool has(int32_t node) const { return is_steady_[node] != 0; }
  /// Whether other work reads it, so that its result has to last from one run to the next.
  bool is_kept(int32_t node) const { return is_kept_[node] != 0; }

  /// The tape's inputs and parameters that it depends on.
  std::vector<int32_t> inputs;
  std::vector<int32_t> parameters;

 private:
  void find_sources(const Graph& graph);

  std::vector<uint8_t> is_steady_;
  std::vector<uint8_t> is_kept_;
};

}  // namespace penlight::impl
