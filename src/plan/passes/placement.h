#pragma once

#include <optional>

#include "plan/graph.h"

namespace penlight::impl {

/// How logical elements lie in memory: as digits, from the most significant, each with two strides.
class Placement {
 public:
  /// `logical` has no gaps, and `memory` has its sizes.
  Placement(const View& logical, const View& memory);
  explicit Placement(const Node& node) : Placement(node.logical_view(), node.memory_view()) {}

  /// Of a node's own memory.
  bool is_logical() const { return sizes_.size() <= 1; }

  /// From a view of the logical elements, the same view of memory, if strides can express it.
  std::optional<View> translate(View view) const;

 private:
  Dims sizes_;
  Dims logical_;
  Dims memory_;
};

}  // namespace penlight::impl
