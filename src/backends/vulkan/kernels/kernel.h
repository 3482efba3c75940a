#pragma once

#include <array>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "backends/vulkan/device/features.h"
#include "backends/vulkan/shaders.h"
#include "plan/graph.h"

namespace penlight::impl::vulkan {

/// A device's features, and which of them a module has asked for.
struct Abilities : Features {
  bool multiplies_halves = false;
};

/// Of one invocation. It keeps a dispatch short, and some drivers end loops silently at 65,535.
constexpr int64_t kMaxLoopSteps = 50000;

/// One shader with its arguments, run over a range of invocations.
struct Dispatch {
  // In place of an operand's index.
  static constexpr int kUnused = -1;
  /// What a step sets when its data makes it fail.
  static constexpr int kFailureFlag = -2;
  static constexpr int kUndoLog = -3;

  /// On each call, 32 bits of a tape's parameter are added to a word of the arguments.
  struct Patch {
    size_t word;
    int32_t parameter;
    int shift;
  };

  const Shader* shader = nullptr;
  std::vector<int32_t> constants;
  /// The operand that each buffer after the result holds.
  std::array<int, kStorageBindings - 1> sources = {kUnused, kUnused, kUnused, kUnused, kUnused, kUnused};
  std::vector<uint32_t> arguments;
  std::vector<Patch> patches;
  int64_t groups = 0;
  /// About how many multiplications or elements a group takes.
  int64_t group_work = 0;
  /// It runs this many times, one after another.
  int64_t rounds = 1;
};

/// A node that has been laid out, and what it compiles to.
struct Kernel {
  const Graph& graph;
  const Node& node;
  const Abilities& abilities;
  /// Of an update: whether the result is in the old version's memory.
  bool is_in_place = false;
  /// Whether that is the state's, so that what it overwrites must be logged.
  bool logs_writes = false;

  std::vector<Dispatch> dispatches = {};
  std::vector<Guard> guards = {};
  /// Elements of the result's dtype that the kernel needs right behind the result.
  int64_t extra_elements = 0;

  const View& view(int operand) const { return node.operands[operand].view; }
  /// Whether the operand's offset and these strides are multiples of 4. If so, the plan holds only while they are.
  bool is_in_vectors(int operand, std::initializer_list<int64_t> strides);
};

/// The stride, or 0 where it is never taken and may be anything.
inline int64_t stride_of(const View& view, int dim) { return view.sizes[dim] > 1 ? view.strides[dim] : 0; }

/// Nothing that reaches a shader needs more than 31 bits: the target refuses larger tensors.
inline ivec4 ivec(int64_t x, int64_t y = 0, int64_t z = 0, int64_t w = 0) {
  return {{static_cast<int32_t>(x), static_cast<int32_t>(y), static_cast<int32_t>(z), static_cast<int32_t>(w)}};
}

/// Dimensions that a shader walks, with a stride in up to three tensors.
struct Walk {
  Dims sizes;
  std::array<Dims, 3> strides;

  /// Missing strides are 0. The dimensions are put in `order`, and merged where they can be; at least one is left.
  Walk(const Dims& all_sizes, std::span<const Dims> all_strides, const Dims& order);
  Walk(const Dims& all_sizes, std::initializer_list<Dims> all_strides, const Dims& order)
      : Walk(all_sizes, std::span(all_strides.begin(), all_strides.size()), order) {}

  /// Returns the rank.
  int write(ivec4 (&dims)[kMaxDims]) const;
};

/// Adds a dispatch to a kernel.
template <class Arguments>
class DispatchBuilder {
  static_assert(sizeof(Arguments) <= kArgumentBytes && kMaxRank <= kMaxDims);

 public:
  DispatchBuilder(Kernel& kernel, const Shader& shader) : kernel_(kernel) { dispatch_.shader = &shader; }

  void use_shader(const Shader& shader) { dispatch_.shader = &shader; }
  /// Puts the operand in a buffer, and its offset in a member of `args`.
  void read(int buffer, int operand, int32_t& offset) {
    bind(buffer, operand);
    set_offset(operand, offset);
  }
  void bind(int buffer, int operand) { dispatch_.sources[buffer] = operand; }
  void set_offset(int operand, int32_t& offset) {
    const Operand& source = kernel_.node.operands[operand];
    if (source.offset_parameter != Operand::kFixedOffset) return patch(offset, source.offset_parameter, 0);
    offset = static_cast<int32_t>(source.view.offset);
  }
  /// Puts the low or, with a shift of 32, the high bits of a Literal or a Parameter in a member of `args`.
  void set_scalar(int operand, int32_t& word, int shift = 0) {
    const Node& scalar = kernel_.graph[kernel_.node.operands[operand].node];
    const auto* parameter = scalar.as<Parameter>();
    word = parameter != nullptr ? 0 : static_cast<int32_t>(scalar.as<Literal>()->bits >> shift);
    if (parameter != nullptr) patch(word, static_cast<int32_t>(parameter->index), shift);
  }

  /// For an operand of one element, which needs the buffer only if it is computed.
  void read_number(int buffer, int operand, NumberArgument& number) {
    number.offset = -1;
    if (kernel_.graph[kernel_.node.operands[operand].node].is_scalar()) return set_scalar(operand, number.bits);
    number.offset = 0;
    read(buffer, operand, number.offset);
  }

  /// `work` is each invocation's.
  void finish(std::vector<int32_t> constants, int64_t invocations, int64_t work, int64_t rounds = 1) {
    if (invocations == 0) return;
    dispatch_.constants = std::move(constants);
    dispatch_.arguments.resize(sizeof(Arguments) / sizeof(uint32_t));
    std::memcpy(dispatch_.arguments.data(), &args, sizeof(Arguments));
    dispatch_.groups = ceil_div(invocations, kGroupSize);
    dispatch_.group_work = (work + 1) * kGroupSize;
    dispatch_.rounds = rounds;
    kernel_.dispatches.push_back(std::move(dispatch_));
  }

  Arguments args{};

 private:
  void patch(const int32_t& word, int32_t parameter, int shift) {
    const size_t byte = reinterpret_cast<const std::byte*>(&word) - reinterpret_cast<const std::byte*>(&args);
    dispatch_.patches.push_back({byte / sizeof(word), parameter, shift});
  }

  Kernel& kernel_;
  Dispatch dispatch_;
};

/// Fills in the kernel of a node that the target does not refuse.
void compile(Kernel& kernel);

/// Copies an operand to the place in the result's memory that `to` describes.
void copy_operand(Kernel& kernel, int operand, const View& to);

void compile(const Chain& chain, Kernel& kernel);
void compile(const Iota& iota, Kernel& kernel);
void compile(const Update& update, Kernel& kernel);
void compile(const Concat& concat, Kernel& kernel);
void compile(const Gather& gather, Kernel& kernel);
void compile(const Scatter& scatter, Kernel& kernel);
void compile(const Resample& resample, Kernel& kernel);
void compile(const Reduce& reduce, Kernel& kernel);
void compile(const Scan& scan, Kernel& kernel);
void compile(const ArgSort& sort, Kernel& kernel);
void compile(const Softmax& softmax, Kernel& kernel);
void compile(const Normalize& normalize, Kernel& kernel);
void compile(const MatMul& product, Kernel& kernel);
void compile(const Conv& conv, Kernel& kernel);
void compile(const Correlate& correlate, Kernel& kernel);
void compile(const Pool& pool, Kernel& kernel);
void compile(const AdaptivePool& pool, Kernel& kernel);
void compile(const Lstm& lstm, Kernel& kernel);
void compile(const Attention& attention, Kernel& kernel);
void compile(const Lookup& lookup, Kernel& kernel);
/// Its result is float32: the levels times their scales.
void compile(const RoundInput& round, Kernel& kernel);
void compile(const RmsNorm& norm, Kernel& kernel);
void compile(const Rotary& rotary, Kernel& kernel);

bool has_attention_kernel(OperandTypes operands, bool is_software);

/// The last `axes` dimensions of a view in as few as can be, in any order.
View reduced_part(const View& view, int64_t axes);
/// Reduces the last `axes` dimensions of the first operand, which must merge into one, into the `result` strides.
void reduce_rows(Kernel& kernel, Reduction reduction, int64_t axes, const Dims& result, float divisor);

WindowArguments window_arguments(const View& input, const Dims& result, std::array<int64_t, 2> taps,
                                 const std::array<Window, 2>& window);

}  // namespace penlight::impl::vulkan
