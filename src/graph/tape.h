#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <vector>

#include "core/buffer.h"
#include "core/function_ref.h"
#include "core/journal.h"
#include "core/site.h"
#include "graph/primitives.h"

namespace penlight::impl {

/// A primitive of any type, as the tape stores it.
struct PrimitiveBytes {
  int kind = 0;
  std::span<const std::byte> attributes;

  /// It points into `primitive`.
  template <class P>
  static PrimitiveBytes of(const P& primitive) {
    static_assert(std::is_trivially_copyable_v<P> && (std::is_empty_v<P> || sizeof(P) % sizeof(int64_t) == 0));
    return {AllPrimitives::index_of<P>(),
            {reinterpret_cast<const std::byte*>(&primitive), std::is_empty_v<P> ? 0 : sizeof(P)}};
  }

  /// Null if it is another primitive.
  template <class P>
  const P* as() const {
    return kind == AllPrimitives::index_of<P>() ? reinterpret_cast<const P*>(attributes.data()) : nullptr;
  }
};

/// How a node reads an earlier one: a view onto that node's elements in row-major order.
struct Operand {
  static constexpr int32_t kFixedOffset = -1;

  int32_t node = 0;
  /// The tape parameter that holds the offset, for a view that could lie elsewhere in the node on another call.
  int32_t offset_parameter = kFixedOffset;
  DType dtype = DType::Float32;
  View view;
};

/// The primitives recorded since the last flush, in one flat array of words that is also the key of their plan.
/// What may differ between calls that share a plan is kept beside it: input buffers, scalars and offsets.
class Tape {
 public:
  struct Node {
    PrimitiveBytes primitive;
    TensorType type;
    std::vector<Operand> operands;
  };

  /// Starts a node and returns its index. Exactly `operand_count` calls of `add_operand` must follow.
  int32_t add_node(PrimitiveBytes primitive, const TensorType& type, size_t operand_count, const Site& site);
  void add_operand(int32_t node, const View& view);
  int32_t add_input(const Input& input, const TensorType& type, const Buffer& buffer);
  /// Returns the parameter's index.
  int32_t add_parameter(int64_t bits);
  /// Makes this Input a variable, with another buffer.
  void replace_input(int32_t node, Buffer buffer);
  /// Lets a write reuse the buffer of this Input.
  void spend_input(int32_t node);
  /// Takes that back for them all, so that the tape can be computed more than once.
  void keep_inputs();
  /// Replaces the buffers of the Input nodes. A tape without them is only a pattern.
  void set_inputs(std::vector<Buffer> inputs) { inputs_ = std::move(inputs); }
  /// Ends the tape by naming the nodes whose values are wanted, in ascending order. It can be ended again with others.
  void finish(std::span<const int32_t> outputs);
  /// Lets a device keep an output in its own memory, since the host is not about to read it. In ascending order.
  void keep_on_device(int32_t output) { kept_outputs_.push_back(output); }
  /// Empties the tape but keeps its memory.
  void clear();

  int32_t size() const { return static_cast<int32_t>(nodes_.size()); }
  std::span<const int64_t> key() const { return words_; }
  std::span<const int64_t> parameters() const { return parameters_; }
  /// The buffers of the Input nodes, in their order.
  std::span<const Buffer> inputs() const { return inputs_; }
  std::span<const int64_t> outputs() const { return key().subspan(outputs_start_); }
  /// They are no part of the key.
  std::span<const int32_t> kept_outputs() const { return kept_outputs_; }
  /// A hash of the key that is the same in any process, since it leaves out which constants are meant.
  uint64_t fingerprint() const;
  const Site& site(int32_t node) const { return nodes_[node].site; }
  int kind(int32_t node) const;
  /// Visits the nodes that a node reads.
  void for_each_source(int32_t node, FunctionRef<void(int32_t)> visit) const;
  /// The result points into the tape.
  Node decode(int32_t node) const;

 private:
  struct Entry {
    size_t start;
    int64_t numel;
    DType dtype;
    Site site;
  };

  void append(const Dims& dims) { words_.insert(words_.end(), dims.begin(), dims.end()); }

  std::vector<int64_t> words_;
  std::vector<Entry> nodes_;
  std::vector<int64_t> parameters_;
  std::vector<Buffer> inputs_;
  std::vector<int32_t> kept_outputs_;
  size_t outputs_start_ = 0;
};

/// Computes a finished tape's outputs. This is how a lazy tensor calls up to the planner.
class Evaluator {
 public:
  virtual ~Evaluator() = default;
  /// Returns a buffer for each output, in row-major order. An error that the data causes has its node's site. What it
  /// overwrites in the inputs goes into `journal` first, if there is one.
  virtual std::vector<Buffer> evaluate(const Tape& tape, Journal* journal) = 0;
  /// Whether a fused primitive should be recorded as it is, and not as its decomposition.
  virtual bool has_kernel(PrimitiveBytes fused, OperandTypes operands) = 0;
};

}  // namespace penlight::impl
