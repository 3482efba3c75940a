#include "backends/vulkan/weights.h"

#include <utility>

namespace penlight::impl::vulkan {
namespace {

class Arranger {
 public:
  Arranger(Graph& graph, bool as_float16, bool has_many_buffers)
      : graph_(graph), as_float16_(as_float16), has_many_buffers_(has_many_buffers) {}

  void run() {
    for (const int32_t id : std::exchange(graph_.schedule, {})) {
      if (graph_[id].has_weights() && !graph_[id].is_constant) arrange(id);
      graph_.schedule.push_back(id);
    }
    graph_.remove_dead_nodes();
  }

 private:
  void arrange(int32_t id) {
    origin_ = graph_[id].origin;
    const Quantized how = graph_[id].quantized();
    std::vector<Operand> operands = graph_[id].operands;
    if (how.kind == Quantized::Kind::Weights) {
      arrange_codes(operands, how);
    } else {
      operands[1] = arranged_numbers(operands[1], weight_order(graph_[id], operands[1].view.rank()));
    }
    const bool rounds = how.rounding == Quantized::Rounding::Rows || how.rounding == Quantized::Rounding::Blocks;
    if (rounds && graph_[id].is<MatMul>()) operands[0] = rounded(operands[0], how.rounding);
    if (graph_[id].is<Lookup>() && !has_many_buffers_) {
      const int64_t count = operands[1].view.sizes[1];
      const Operand all = graph_.schedule_new(Iota{count}, {DType::Int64, {count}}, {}, origin_);
      operands[0] = graph_.schedule_new(Gather{0}, {DType::Int64, operands[0].view.sizes}, {all, operands[0]}, origin_);
    }
    graph_[id].operands = std::move(operands);
  }

  // Of a constant it is a constant too, whatever it widens or repeats.
  Operand copy(const Operand& source, DType dtype) {
    const Operand copied = graph_.schedule_new(Elementwise::cast(dtype), {dtype, source.view.sizes}, {source}, origin_);
    graph_[copied.node].is_constant = graph_[source.node].is_constant;
    return copied;
  }

  Operand arranged_numbers(Operand weights, const Dims& order) {
    const Node& cast = graph_[weights.node];
    if (cast.widens() && graph_[cast.operands[0].node].is_constant && weights.view.numel() > 0)
      weights = graph_.before_widening(weights);
    const Node& source = graph_[weights.node];
    if (!source.is_constant) return weights;
    const Operand given = weights;
    for (int dim = 0; dim < weights.view.rank(); ++dim) {
      if (weights.view.strides[dim] == 0) weights.view.sizes[dim] = std::min<int64_t>(given.view.sizes[dim], 1);
    }
    const bool narrows = as_float16_ && source.depends_on_weights && weights.dtype == DType::Float32;
    if (weights.view.numel() == 0 || (!narrows && weights.view.is_dense_in(order))) return given;
    weights.view = weights.view.permuted(order);
    Operand arranged = copy(weights, narrows ? DType::Float16 : weights.dtype);
    arranged.view = arranged.view.permuted(inverse(order)).broadcast_to(given.view.sizes);
    return arranged;
  }

  void arrange_codes(std::vector<Operand>& operands, const Quantized& how) {
    Operand& codes = operands[1];
    const Dims sizes = codes.view.sizes;
    const Dims strides = codes.view.strides;
    const int64_t group_length = sizes[0] * 8 / how.bits / operands[kScalesOperand].view.sizes[0];
    if (graph_[codes.node].is_constant && sizes[0] % 4 == 0 && group_length % 8 == 0) {
      codes.view = {{sizes[0] / 4, sizes[1], 4}, {4 * strides[0], strides[1], strides[0]}, codes.view.offset};
      codes = copy(codes, codes.dtype);
    }
    Operand& scales = operands[kScalesOperand];
    scales = copy(scales, size_of(scales.dtype) == 2 && is_floating(scales.dtype) ? scales.dtype : DType::Float32);
    if (how.shift != Quantized::Shift::None) operands[kShiftsOperand] = copy(operands[kShiftsOperand], DType::Float32);
  }

  // Products that round the same input in the same way share the result.
  Operand rounded(const Operand& input, Quantized::Rounding rounding) {
    if (rounding == rounding_ && input.node == input_.node && input.view == input_.view &&
        input.offset_parameter == input_.offset_parameter)
      return rounded_;
    Operand rows = input;
    if (rounding == Quantized::Rounding::Blocks) {
      const View& view = input.view;
      rows.view = {{view.sizes[0], view.sizes[1] / Quantized::kBlock, Quantized::kBlock},
                   {view.strides[0], view.strides[1] * Quantized::kBlock, view.strides[1]},
                   view.offset};
    }
    rounded_ = graph_.schedule_new(RoundInput{rounding}, {DType::Float32, rows.view.sizes}, {rows}, origin_);
    graph_[rounded_.node].is_constant = false;
    rounded_.view = View::contiguous(input.view.sizes);
    rounding_ = rounding;
    input_ = input;
    return rounded_;
  }

  Graph& graph_;
  const bool as_float16_;
  const bool has_many_buffers_;
  int32_t origin_ = 0;
  Quantized::Rounding rounding_ = Quantized::Rounding::None;
  Operand input_;
  Operand rounded_;
};

}  // namespace

Dims weight_order(const Node& node, int rank) { return node.is<Conv>() ? Dims{2, 3, 1, 0} : Dims::iota(rank); }

void arrange_for_shaders(Graph& graph, bool as_float16, bool has_many_buffers) {
  Arranger(graph, as_float16, has_many_buffers).run();
}

}  // namespace penlight::impl::vulkan
