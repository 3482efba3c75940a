#pragma once

#include <memory>
#include <optional>

#include "plan/plan_cache.h"
#include "plan/target.h"

namespace penlight::impl {

/// What a back end may ask of the planner while it arranges weights. Each first answer stands.
class WeightAdvice {
 public:
  struct Range {
    int64_t least;
    int64_t most;
  };

  virtual ~WeightAdvice() = default;

  /// Whether these weights may take that many bytes more for a faster form.
  virtual bool grant(uint64_t constant_id, uint64_t bytes) = 0;
  /// Of the 8-bit integers in a constant Input.
  virtual Range range_of(const Node& input) = 0;
};

/// Moves the constants of one plan into a device's own memory.
class Upload {
 public:
  virtual ~Upload() = default;

  virtual Buffer send(const Buffer& constant, DType dtype) = 0;
  /// Nothing is sure to have arrived before this.
  virtual void finish() = 0;
};

/// A device, as the planner sees it: it says what it supports, allocates, and compiles.
class Backend : public Target {
 public:
  /// Whether it computes this fused primitive. If not, it gets the decomposition.
  virtual bool has_kernel(PrimitiveBytes fused, OperandTypes operands) const = 0;
  /// Whether this node's kernel can take its weights as 16-bit floats or 8-bit integers, and widen them itself.
  virtual bool reads_stored_weights(const Node& node) const = 0;
  /// Whether it has the primitives that only the planner makes for language models, from Lookup to Rotary. Only the
  /// host gets Siblings, and converts weights as it packs them.
  virtual bool has_decoder_kernels() const { return false; }
  /// Whether it has Requantize, and takes the maximum of 8-bit integers in a Pool.
  virtual bool has_byte_kernels() const { return false; }

  /// Puts nodes before the weights, to be folded, that give them the form that its kernels read.
  virtual void arrange_weights(Graph& graph, WeightAdvice& advice) const = 0;
  /// Null for a device that computes in the process's own memory.
  virtual std::unique_ptr<Upload> begin_upload() const = 0;
  /// Takes a graph that has been laid out.
  virtual std::shared_ptr<const CachedPlan> compile(Graph& graph, const Tape& tape) const = 0;
};

}  // namespace penlight::impl
