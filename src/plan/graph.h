#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "graph/tape.h"
#include "penlight/quantize.h"

namespace penlight::impl {

/// Elementwise primitives fused into one pass over memory. The last op gives the result.
struct Chain {
  static constexpr std::string_view name = "chain";
  /// Keeps a chain's tiles within the first-level cache.
  static constexpr int kMaxOps = 12;
  struct Op {
    ElementOp op;
    DType dtype;  // Of its result.
    /// An operand of the node by its index, or, after those, an earlier op.
    std::array<int32_t, 3> sources;
  };
  std::vector<Op> ops;
};

/// A value that was computed while planning.
struct Folded {
  static constexpr std::string_view name = "folded";
  std::shared_ptr<const Buffer> buffer;
};

struct Node;
struct StripStage;

/// Nodes that each read the one before, run a strip at a time so that what lies between them stays in the cache.
struct Strips {
  static constexpr std::string_view name = "strips";
  static constexpr size_t kMaxStages = 8;
  /// The node's operands are theirs, one stage after another.
  std::shared_ptr<const std::vector<StripStage>> stages;
};

/// What a Conv or MatMul does to its sums before it stores them, in this order. Numbers are indices of operands.
struct Epilogue {
  static constexpr int kAbsent = -1;

  int scale = kAbsent;     // One for each output channel. Only an int8 product has it.
  int bias = kAbsent;      // One for each output channel.
  int residual = kAbsent;  // Of the result's shape.
  int lower = kAbsent;     // One element.
  int upper = kAbsent;     // One element.
  std::optional<ElementOp> activation = std::nullopt;
  /// A node whose results are 8-bit integers then rounds them, adds `shift`, and holds them between two such operands.
  int32_t shift = 0;
  int least = kAbsent;
  int most = kAbsent;
};

/// What a node's second operand was before it was packed.
struct PackedWeights {
  Pack pack;
  Dims sizes;
};

/// What passes fuse into a primitive that has weights.
struct Fusion {
  Epilogue epilogue = {};
  std::optional<PackedWeights> weights = std::nullopt;
  /// What float weights become as they are packed.
  Quantize converts_to = Quantize::None;
  /// Whether it rounds both operands to 16 bits, and multiplies those. Its input and its result may then be such.
  bool multiplies_halves = false;
};
template <class P>
struct WithFusion : P, Fusion {};

/// (int64 indices, and then a MatMul's weights): those columns of the weights, as rows of float32. An embedding reads
/// its table so, in the form that is packed for the layer that shares it.
struct Lookup : Fusion {
  static constexpr std::string_view name = "lookup";
  Quantized quantized = {};
};

/// A MatMul's input as int8, in the form that its kernel reads. It takes float32 rows, or with `Rounding::Given` (int8
/// rows, scales [rows, blocks], zero points [rows]).
struct RoundInput {
  static constexpr std::string_view name = "round_input";
  Quantized::Rounding rounding;
};

/// Products of one rounded input, which threads share out as one piece of work. The node's operands are theirs, one
/// part after another, and so are its elements.
struct Siblings {
  static constexpr std::string_view name = "siblings";
  std::shared_ptr<const std::vector<Node>> parts;
  /// If set, there are two parts, and the result is theirs multiplied: a gated perceptron's first layer.
  bool is_gated = false;
};

/// (x, epsilon, and perhaps weights): x / sqrt(mean(x * x) + epsilon) * weights, along the last dimension.
struct RmsNorm {
  static constexpr std::string_view name = "rms_norm";
  /// Adds the squares one by one, as ExecuTorch does.
  bool adds_in_order = false;
};

/// (x, cosines, sines): rotary position embedding.
struct Rotary {
  static constexpr std::string_view name = "rotary";
  /// If set, x is [..., n, 2] and the others are [..., n]. Otherwise all are [..., 2 n], and halves make the pairs.
  bool pairs_neighbours;
};

/// (a, and perhaps b), of float32 or 8-bit integers: their real values' sum, as 8-bit integers on another scale.
struct Requantize {
  static constexpr std::string_view name = "requantize";
  /// An operand's real value is (x - zero_point) * scale.
  std::array<float, 2> zero_points = {0, 0};
  std::array<float, 2> scales = {1, 1};
  /// The sum is multiplied, held between the bounds, rounded, and shifted.
  float factor = 1;
  float lower = 0;
  float upper = 0;
  int32_t shift = 0;
};

struct TapeInput : Input {
  int32_t index = -1;  // Among the tape's buffers.
};

/// The form that a recorded primitive has in a graph.
template <class P>
using Planned = std::conditional_t<std::is_same_v<P, Input>, TapeInput,
                                   std::conditional_t<std::is_same_v<P, MatMul> || std::is_same_v<P, Conv> ||
                                                          std::is_same_v<P, Lstm> || std::is_same_v<P, Gru>,
                                                      WithFusion<P>, P>>;

template <class... Recorded>
std::variant<Planned<Recorded>..., Chain, Folded, Strips, Lookup, RoundInput, Siblings, RmsNorm, Rotary, Requantize>
    variant_of(PrimitiveList<Recorded...>);
/// A recorded primitive has the index here that it has on the tape.
using Primitive = decltype(variant_of(AllPrimitives{}));

struct Node {
  Primitive primitive;
  TensorType type;
  /// Until `lay_out` they view their nodes' logical elements, and from then on memory.
  std::vector<Operand> operands = {};
  /// The node of the tape whose site this one reports.
  int32_t origin = 0;
  /// How the result's dimensions lie among the elements that readers view. Row-major, unless a transposing operation
  /// was fused in.
  Dims logical_strides = {};
  /// How they lie in memory. Set by `lay_out`.
  Dims strides = {};
  bool is_output = false;
  /// Whether it is the same on every call, and small enough to keep.
  bool is_constant = false;
  bool depends_on_weights = false;

  template <class P>
  const Planned<P>* as() const {
    return std::get_if<Planned<P>>(&primitive);
  }
  template <class P>
  Planned<P>* as() {
    return std::get_if<Planned<P>>(&primitive);
  }
  template <class P>
  bool is() const {
    return std::holds_alternative<Planned<P>>(primitive);
  }
  bool has_weights() const { return is<Conv>() || is<MatMul>() || is<Lstm>() || is<Gru>() || is<Lookup>(); }
  // These three are only for a node that has weights.
  const Fusion& fusion() const;
  Fusion& fusion() { return const_cast<Fusion&>(std::as_const(*this).fusion()); }
  const PackedWeights& packed_weights() const;
  /// Of a Conv, a MatMul or a Lookup. Any other node is not quantized.
  Quantized quantized() const;
  bool rounds_input() const { return quantized().rounding != Quantized::Rounding::None; }
  void set_quantized(const Quantized& how) { (is<Conv>() ? as<Conv>()->quantized : as<MatMul>()->quantized) = how; }
  /// Whether it gives the whole storage that its first operand views, and so can be computed in that one's memory.
  bool is_update() const { return is<Update>() || (is<Scatter>() && as<Scatter>()->updates_storage != 0); }
  /// Whether its value is there without running anything.
  bool is_leaf() const { return is<Input>() || is_scalar() || is<Folded>(); }
  bool is_scalar() const { return is<Parameter>() || is<Literal>(); }
  /// Whether it is an Elementwise that some data makes fail.
  bool can_fail() const { return is<Elementwise>() && impl::can_fail(as<Elementwise>()->op, operands.back().dtype); }
  /// Constants that come from no weight, such as an index table, follow the input's shape and are not worth keeping.
  bool will_fold() const { return is_constant && depends_on_weights && !is_leaf(); }
  /// Whether it casts 8-bit integers or 16-bit floats to float32.
  bool widens() const;
  /// Quantized weights stay small, so that is never folded.
  bool widens_integers() const { return widens() && is_integer(operands[0].dtype); }
  bool is_int8() const { return quantized().kind == Quantized::Kind::Int8; }
  bool multiplies_halves() const { return has_weights() && fusion().multiplies_halves; }
  bool is_elementwise(ElementOp op) const { return is<Elementwise>() && as<Elementwise>()->op == op; }
  /// Returns the new operand's index.
  int append(const Operand& operand);
  View logical_view() const { return {type.sizes, logical_strides}; }
  View memory_view() const { return {type.sizes, strides}; }
  int64_t numel() const { return logical_view().numel(); }
  uint64_t byte_size() const { return numel() * size_of(type.dtype); }
};

struct StripStage {
  static constexpr int kNotStreamed = -1;

  Node node;
  /// The operand that the stage before gives.
  int streamed = kNotStreamed;
};

/// Where an int8 product has its zero point, and one with quantized weights its scales and shifts.
constexpr int kZeroPointOperand = 2;
constexpr int kScalesOperand = 2;
constexpr int kShiftsOperand = 3;

/// A tape parameter that a plan has built in, so that it holds only for this value.
struct Guard {
  int32_t parameter;
  int64_t value;
  int64_t mask = -1;  // The bits that matter.
};

/// A tape, decoded so that passes can rewrite it. Nodes keep their numbers; the schedule says which count.
class Graph {
 public:
  explicit Graph(const Tape& tape);

  Node& operator[](int32_t id) { return nodes_[id]; }
  const Node& operator[](int32_t id) const { return nodes_[id]; }
  int32_t size() const { return static_cast<int32_t>(nodes_.size()); }

  /// Adds a row-major node without scheduling it, and returns an operand that reads all of it. References to other
  /// nodes do not survive this.
  Operand add(Primitive primitive, const TensorType& type, std::vector<Operand> operands, int32_t origin);
  /// The same, and puts it at the end of the schedule.
  Operand schedule_new(Primitive primitive, const TensorType& type, std::vector<Operand> operands, int32_t origin);
  /// For a pass that is about to rely on the operand's offset.
  void fix_offset(Operand& operand);
  /// Whether `operand` reads each element of its node once.
  bool reads_whole(const Operand& operand) const;
  /// The same, in the order in which they lie.
  bool reads_in_order(const Operand& operand) const { return operand.view.is_contiguous() && reads_whole(operand); }
  /// From a view of a node that `widens`, the same view of what it widens. It may schedule a copy.
  Operand before_widening(Operand floats);
  /// How often scheduled nodes read each node. Being an output counts once.
  std::vector<int32_t> count_uses() const;
  /// How many updates are scheduled before each node. Fusing two nodes that differ in this would move a read past a
  /// write, which could then not be made in place.
  std::vector<int32_t> count_earlier_updates() const;
  /// Takes off the schedule what no output needs.
  void remove_dead_nodes();

  /// Operands come before their readers; otherwise it is the order of the program.
  std::vector<int32_t> schedule;
  std::vector<int32_t> outputs;
  std::vector<Guard> guards;

 private:
  void classify(Node& node) const;

  std::vector<Node> nodes_;
};

/// The primitive as a tape stores it. It points into `primitive`, which is one that can be recorded.
PrimitiveBytes bytes_of(const Primitive& primitive);

/// How many elements a Resample has before and after its axis. Its operand and its result are dense in one order.
std::pair<int64_t, int64_t> sizes_around_axis(const Node& resample);

/// About how many multiplications or elements the node takes, before its weights are packed.
double work_of(const Node& node);

/// Whether `view` changes along no dimension but `dim`, which may be -1 for none.
bool varies_only_along(const View& view, int dim);

/// A Chain that only copies its operand.
Chain copy_chain(DType dtype);

/// For a profile, such as "conv+bias+clamp".
std::string describe(const Node& node);

}  // namespace penlight::impl
