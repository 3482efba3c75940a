#include "formats/executorch/xnnpack.h"

#include <algorithm>
#include <array>

#include "formats/executorch/xnnpack_operands.h"

namespace penlight::impl::executorch {
namespace {

// clang-format off
enum class Tag : uint8_t {
  Add = 1, FullyConnected, Softmax, Sigmoid, Transpose, Clamp, Convolution, Divide, Resize, Pad,
  AveragePool, Minimum, Depthwise, MaxPool, Multiply, Subtract, Floor, Convert, GlobalAveragePool, Reshape,
  ArgMaxPool, SquareRoot, Ceiling, Hardswish, LeakyRelu, Maximum, Negate, Square, Elu, Abs,
  Prelu, Join2, Join3, Join4, Slice, Attention, BatchProduct, Join5, Transposed, InverseRoot,
  Log, Gelu, Tanh, Exp, Sin, Copy, Cos, ApproximateGelu,
};
// clang-format on

struct Elementwise {
  Tag tag;
  int input_count;
  std::string_view name;
};

// Their tables have the inputs and then the output.
constexpr auto kElementwise = std::to_array<Elementwise>({
    {Tag::Abs, 1, "aten::abs"},
    {Tag::Add, 2, "aten::add.Tensor"},
    {Tag::Ceiling, 1, "aten::ceil"},
    {Tag::Cos, 1, "aten::cos"},
    {Tag::Divide, 2, "aten::div.Tensor"},
    {Tag::Exp, 1, "aten::exp"},
    {Tag::Floor, 1, "aten::floor"},
    {Tag::Gelu, 1, "aten::gelu"},
    {Tag::Hardswish, 1, "aten::hardswish"},
    {Tag::InverseRoot, 1, "aten::rsqrt"},
    {Tag::Log, 1, "aten::log"},
    {Tag::Maximum, 2, "aten::maximum"},
    {Tag::Minimum, 2, "aten::minimum"},
    {Tag::Multiply, 2, "aten::mul.Tensor"},
    {Tag::Negate, 1, "aten::neg"},
    {Tag::Sigmoid, 1, "aten::sigmoid"},
    {Tag::Sin, 1, "aten::sin"},
    {Tag::Square, 1, "aten::square"},
    {Tag::SquareRoot, 1, "aten::sqrt"},
    {Tag::Subtract, 2, "aten::sub.Tensor"},
    {Tag::Tanh, 1, "aten::tanh"},
});

constexpr uint32_t kTransposesSecond = 1;
constexpr uint32_t kAlignsCorners = 8;
constexpr uint32_t kKeepsDims = 0x40;  // The result's sizes say as much.

// Of a node's table.
struct Fields {
  int flags_slot;
  uint32_t known_flags = 0;
  int count = flags_slot + 1;
};

Fields fields_of(Tag tag) {
  switch (tag) {
    case Tag::Clamp:
    case Tag::Convert:
    case Tag::Copy:
    case Tag::Softmax:
    case Tag::ApproximateGelu: return {2};
    case Tag::GlobalAveragePool: return {2, kKeepsDims};
    case Tag::LeakyRelu:
    case Tag::Elu:
    case Tag::Prelu: return {3};
    case Tag::BatchProduct: return {3, kTransposesSecond};
    case Tag::Transpose:
    case Tag::Reshape: return {4};
    case Tag::FullyConnected: return {4, kTransposesSecond};
    case Tag::Resize: return {4, kAlignsCorners};
    case Tag::Slice:
    case Tag::Pad: return {5};
    case Tag::Attention: return {6};
    case Tag::Join2:
    case Tag::Join3:
    case Tag::Join4:
    case Tag::Join5: return {6, 0, 8};
    case Tag::ArgMaxPool: return {9};
    case Tag::MaxPool:
    case Tag::AveragePool: return {12, kKeepsDims};
    case Tag::Convolution:
    case Tag::Depthwise:
    case Tag::Transposed: return {19};
    default: break;
  }
  const auto found = std::ranges::find(kElementwise, tag, &Elementwise::tag);
  if (found == kElementwise.end()) refuse_in_xnnpack(fmt::format("a node of kind {}", static_cast<int>(tag)));
  return {found->input_count + 1};
}

// Convolutions and poolings start with the same slots.
enum : int { kTop, kRight, kBottom, kLeft, kKernel, kStride = 6, kDilation = 8 };

class NodeTranslator {
 public:
  NodeTranslator(Emitter& emitter, const XnnpackGraph& graph, XnnpackOperands& values, const FlatTable& holder)
      : emitter_(emitter),
        graph_(graph),
        values_(values),
        tag_(static_cast<Tag>(holder.get<uint8_t>(0))),
        node_(holder.table(1)) {
    holder.require_known(4, "a node of the XNNPACK delegate");
    if (const FlatTable bounds = holder.table(3)) bounds_ = {bounds.get<float>(0), bounds.get<float>(1)};
  }

  void run() {
    require_understood();
    switch (tag_) {
      case Tag::Clamp:
      case Tag::Convert:
      case Tag::Copy: return rearrange(0, [](const Operand& x) { return x; });
      case Tag::Softmax: return give(1, call("aten::softmax.int", {real(0), -1}));
      case Tag::LeakyRelu: return give(2, call("aten::leaky_relu", {real(1), double{node_.get<float>(0)}}));
      case Tag::Elu: return give(2, call("aten::elu", {real(1), double{node_.get<float>(0)}}));
      case Tag::ApproximateGelu: return give(1, call("aten::gelu", {real(0), std::string("tanh")}));
      case Tag::Prelu: return prelu();
      case Tag::Transpose: return rearrange(2, [&](const Operand& x) { return call("aten::permute", {x, dims(1)}); });
      case Tag::Reshape: return reshape();
      case Tag::Slice: return slice();
      case Tag::Pad: return pad();
      case Tag::Join2: return join(2);
      case Tag::Join3: return join(3);
      case Tag::Join4: return join(4);
      case Tag::Join5: return join(5);
      case Tag::FullyConnected: return fully_connected();
      case Tag::BatchProduct: return batch_product();
      case Tag::Attention: return attention();
      case Tag::Convolution:
      case Tag::Depthwise:
      case Tag::Transposed: return convolution();
      case Tag::MaxPool: return rearrange(10, [&](const Operand& x) { return max_pool(x); });
      case Tag::AveragePool: return average_pool();
      case Tag::GlobalAveragePool: return global_average_pool();
      case Tag::ArgMaxPool: return arg_max_pool();
      case Tag::Resize: return resize();
      default: return elementwise();
    }
  }

 private:
  uint32_t number(int slot) const { return node_.get<uint32_t>(slot); }
  Dims pair(int slot) const { return {number(slot), number(slot + 1)}; }
  Dims dims(int slot) const { return dims_in<uint32_t>(node_, slot); }
  const Dims& sizes(int slot) const { return graph_.value(number(slot)).sizes; }

  Operand call(std::string_view name, Operands arguments) { return emitter_.call(name, std::move(arguments)); }
  Operand real(int slot) { return values_.real(number(slot)); }
  void give(int slot, const Operand& result) { values_.set_real(number(slot), result, bounds_); }
  // The output's slot follows the input's.
  void rearrange(int slot, FunctionRef<Operand(const Operand&)> function) {
    values_.set_rearranged(number(slot + 1), number(slot), bounds_, function);
  }

  // Both are views, and the planner chooses the layout whatever they say.
  Operand to_planes(const Operand& x) { return emitter_.permute(x, {0, 3, 1, 2}); }
  Operand to_pixels(const Operand& x) { return emitter_.permute(x, {0, 2, 3, 1}); }

  void require_understood() const {
    const Fields fields = fields_of(tag_);
    node_.require_known(fields.count, "a node of the XNNPACK delegate");
    if (const uint32_t flags = number(fields.flags_slot); (flags & ~fields.known_flags) != 0) {
      refuse_in_xnnpack(fmt::format("a node of kind {} with the flags {:#x}", static_cast<int>(tag_), flags));
    }
  }

  void elementwise() {
    const auto found = std::ranges::find(kElementwise, tag_, &Elementwise::tag);
    Operands inputs;
    for (int i = 0; i < found->input_count; ++i) inputs.push_back(real(i));
    give(found->input_count, call(found->name, inputs));
  }

  void prelu() {
    const Operand x = real(0);
    give(2, call("aten::where.self", {call("aten::gt.Scalar", {x, 0}), x, call("aten::mul.Tensor", {x, real(1)})}));
  }

  void reshape() {
    Dims shape = dims(1);
    std::ranges::replace(shape, 0, -1);
    rearrange(2, [&](const Operand& x) { return call("aten::reshape", {x, shape}); });
  }

  void slice() {
    const Dims starts = dims(1);
    const Dims lengths = dims(2);
    require_valid(starts.size() == sizes(3).size() && lengths.size() == starts.size(),
                  "the XNNPACK delegate takes a slice of {} from the shape {}", lengths, sizes(3));
    rearrange(3, [&](const Operand& x) {
      Operand part = x;
      for (int dim = 0; dim < starts.size(); ++dim) {
        const bool is_whole = starts[dim] == 0 && (lengths[dim] == 0 || lengths[dim] == sizes(3)[dim]);
        if (!is_whole) part = call("aten::narrow", {part, dim, starts[dim], lengths[dim]});
      }
      return part;
    });
  }

  void pad() {
    const Dims before = dims(0);
    const Dims after = dims(1);
    require_valid(before.size() == after.size(), "the XNNPACK delegate pads with {} and {}", before, after);
    Operands amounts;
    for (int dim = before.size() - 1; dim >= 0; --dim) amounts.insert(amounts.end(), {before[dim], after[dim]});
    give(4, call("aten::constant_pad_nd", {real(3), emitter_.list(amounts), double{node_.get<float>(2)}}));
  }

  void join(int count) {
    constexpr std::array kInputSlots = {1, 2, 3, 4, 7};
    Operands parts;
    for (int i = 0; i < count; ++i) parts.push_back(real(kInputSlots[i]));
    give(5, call("aten::cat", {emitter_.list(parts), node_.get<int32_t>(0)}));
  }

  void fully_connected() {
    const bool is_transposed = (number(4) & kTransposesSecond) != 0;
    values_.set_product({number(0), number(1), number(2), number(3), is_transposed ? 1 : 0, !is_transposed}, bounds_,
                        [&](const Operand& x, const Operand& weights) {
                          return call(is_transposed ? "aten::matmul" : "aten::linear", {x, weights});
                        });
  }

  Operand transposed(const Operand& x) { return call("aten::transpose.int", {x, -1, -2}); }

  void batch_product() {
    give(2, call("aten::matmul", {real(0), (number(3) & kTransposesSecond) != 0 ? transposed(real(1)) : real(1)}));
  }

  void attention() {
    const Operand scores = call("aten::matmul", {call("aten::mul.Tensor", {real(0), real(3)}), transposed(real(1))});
    const Operand weights = call("aten::softmax.int", {call("aten::add.Tensor", {scores, real(4)}), -1});
    give(5, call("aten::matmul", {weights, real(2)}));
  }

  bool pads_evenly() const { return number(kTop) == number(kBottom) && number(kLeft) == number(kRight); }
  Dims even_padding() const { return {number(kTop), number(kLeft)}; }
  Operand padded(const Operand& planes, double value) {
    const Dims amounts = {number(kLeft), number(kRight), number(kTop), number(kBottom)};
    return call("aten::constant_pad_nd", {planes, amounts, value});
  }

  void convolution() {
    const XnnpackOperands::Product ids{number(15), number(16), number(17), number(18), tag_ == Tag::Depthwise ? 3 : 0};
    values_.set_product(ids, bounds_, [&](const Operand& x, const Operand& weights) {
      return to_pixels(tag_ == Tag::Transposed ? convolve_transposed(to_planes(x), weights)
                                               : convolve(to_planes(x), weights));
    });
  }

  Operand convolve(const Operand& planes, const Operand& weights) {
    const Operand kernel = tag_ == Tag::Depthwise ? emitter_.permute(weights, {3, 0, 1, 2}) : to_planes(weights);
    return call("aten::conv2d", {pads_evenly() ? planes : padded(planes, 0), kernel, Operand(), pair(kStride),
                                 pads_evenly() ? even_padding() : Dims{0, 0}, pair(kDilation), number(12)});
  }

  // From [out, height, width, in / groups] to PyTorch's [in, out / groups, height, width].
  Operand convolve_transposed(const Operand& planes, const Operand& weights) {
    if (!pads_evenly()) refuse_in_xnnpack("a transposed convolution with uneven padding");
    const int64_t groups = number(12);
    const Operand split = call("aten::unflatten.int", {weights, 0, Dims{groups, -1}});
    const Operand kernel = call("aten::flatten.using_ints", {emitter_.permute(split, {0, 4, 1, 2, 3}), 0, 1});
    return call("aten::conv_transpose2d.input",
                {planes, kernel, Operand(), pair(kStride), even_padding(), pair(13), groups, pair(kDilation)});
  }

  // Ceil mode has become more padding at the bottom and the right.
  Operand max_pool(const Operand& x) {
    const Operand planes = pads_evenly() ? to_planes(x) : padded(to_planes(x), Bounds().low);
    return to_pixels(call("aten::max_pool2d", {planes, pair(kKernel), pair(kStride),
                                               pads_evenly() ? even_padding() : Dims{0, 0}, pair(kDilation)}));
  }

  void average_pool() {
    if (!pads_evenly()) refuse_in_xnnpack("an average pooling with uneven padding");
    give(11, to_pixels(call("aten::avg_pool2d",
                            {to_planes(real(10)), pair(kKernel), pair(kStride), even_padding(), false, false})));
  }

  void global_average_pool() {
    const Operand means = to_pixels(call("aten::adaptive_avg_pool2d", {to_planes(real(0)), Dims{1, 1}}));
    give(1, sizes(1).size() == 4 ? means : call("aten::flatten.using_ints", {means, 1}));
  }

  // The exporter makes these only for `max` along the height or the width.
  void arg_max_pool() {
    const int dim = number(kKernel) > 1 ? 1 : 2;
    const Dims& input = sizes(6);
    const Dims kernel = pair(kKernel);
    const bool is_single = kernel == Dims{1, 1} && input.size() == 4 && input[1] == 1;
    if (input.size() != 4 || (!is_single && (kernel[dim - 1] != input[dim] || kernel[2 - dim] != 1))) {
      refuse_in_xnnpack("an argmax pooling over part of a dimension");
    }
    const Operands results = emitter_.unpack(call("aten::max.dim", {real(6), is_single ? 1 : dim, true}), 2);
    give(7, results[0]);
    values_.set_real(number(8), results[1], {});
  }

  void resize() {
    const bool aligns_corners = (number(4) & kAlignsCorners) != 0;
    give(3, to_pixels(call("aten::upsample_bilinear2d", {to_planes(real(2)), pair(0), aligns_corners})));
  }

  Emitter& emitter_;
  const XnnpackGraph& graph_;
  XnnpackOperands& values_;
  Tag tag_;
  FlatTable node_;
  Bounds bounds_;
};

}  // namespace

Operands emit_xnnpack(Emitter& emitter, ProgramFile& file, const Payload& payload, const Operands& inputs) {
  const XnnpackGraph graph(payload, file);
  XnnpackOperands values(emitter, graph, inputs);
  for (const FlatTable& node : graph.nodes) NodeTranslator(emitter, graph, values, node).run();
  return values.outputs();
}

}  // namespace penlight::impl::executorch
