#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "plan/backend.h"

namespace penlight::impl {

/// The memory of one run of a kernel.
struct KernelCall {
  struct Source {
    const std::byte* start;  // Of the operand's node.
    size_t offset;           // In bytes, to the view's first element.
    bool is_mapped = false;
  };

  std::span<const Source> sources;
  /// For an update made in place this is `sources[0].start`. Otherwise it overlaps no source.
  std::byte* result;
  std::byte* scratch;
  /// If it is set, an update saves there what it is about to overwrite.
  Journal* journal = nullptr;

  template <class T = std::byte>
  const T* in(int operand) const {
    return reinterpret_cast<const T*>(sources[operand].start + sources[operand].offset);
  }
  template <class T>
  T* out() const {
    return reinterpret_cast<T*>(result);
  }
  /// Gives the system back these bytes of an operand if they are a file's, so that large weights never lie in memory
  /// whole beside their packed form.
  void release(int operand, size_t first, size_t end) const;
};

/// One node, compiled for its sizes and strides. Several threads may run it at once.
struct Kernel {
  std::function<void(const KernelCall&)> run;
  uint64_t scratch_bytes = 0;
  /// What it keeps in tables of its own, which counts towards its plan's size.
  size_t table_bytes = 0;
  /// Why it goes without SIMD, in static text, if it does.
  std::string_view slow_path = {};
};

/// A device that computes in the process's own memory, a kernel at a time. Its plans are `Plan`s.
class HostBackend : public Backend {
 public:
  /// The form that the node's second operand must be packed into, if any. It does not depend on the other operands.
  /// `codes` is what weights that are integers keep to.
  virtual std::optional<Pack> packing(const Node& node, const View& weights, WeightAdvice::Range codes) const = 0;
  /// A form that is faster but larger, for constant weights, if there is one.
  virtual std::optional<Pack> larger_packing(const Node& node, const View& weights) const = 0;

  /// The 16-bit float that it was asked to multiply, if it can.
  virtual std::optional<DType> half_dtype() const = 0;
  enum class HalfKernel : uint8_t {
    None,
    Any,      // Its input and its result may each be float32 or halves.
    Between,  // Both must be halves.
  };
  virtual HalfKernel half_kernel(const Node& node) const = 0;

  /// The bytes of a RoundInput's row for that many elements.
  virtual int64_t rounded_row_bytes(int64_t depth) const = 0;

  /// Whether these nodes, which have been laid out, can be the stages of Strips, and gain by it.
  virtual bool runs_in_strips(std::span<const StripStage> stages) const = 0;
  /// The least bytes that a node must have for that.
  virtual size_t least_streamed_bytes() const = 0;

  /// Takes a node that has been laid out.
  virtual Kernel kernel_for(const Node& node) const = 0;

  void arrange_weights(Graph& graph, WeightAdvice& advice) const final;
  std::unique_ptr<Upload> begin_upload() const final { return nullptr; }
  std::shared_ptr<const CachedPlan> compile(Graph& graph, const Tape& tape) const final;
};

}  // namespace penlight::impl
