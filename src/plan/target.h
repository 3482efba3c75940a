#pragma once

#include <limits>
#include <optional>

#include "plan/graph.h"

namespace penlight::impl {

/// What the passes that fuse and lay out ask of a device.
class Target {
 public:
  virtual ~Target() = default;

  /// Whether this Conv or MatMul can have an Epilogue, and whether that can end in `op`.
  virtual bool takes_epilogue(const Node& node) const = 0;
  virtual bool takes_activation(const Node& node, ElementOp op) const = 0;
  /// Whether an element of this node can be a bound of an Epilogue's clamp.
  virtual bool takes_bound(const Node& /*bound*/) const { return true; }
  /// How many operands a Chain that ends in `last` may have, beside Literals and Parameters.
  virtual int max_chain_tensors(const Node& /*last*/) const { return std::numeric_limits<int>::max(); }

  /// The order in which an operand must be copied, if the node's kernel can't read it where it lies now.
  virtual std::optional<Dims> operand_order(const Node& node, int operand) const = 0;
  /// The order in which the node's kernel writes, or none if it can write in any.
  virtual std::optional<Dims> result_order(const Node& node) const = 0;
};

}  // namespace penlight::impl
