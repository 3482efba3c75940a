#include <cmath>
#include <cstring>
#include <utility>

#include "plan/passes/matching.h"
#include "plan/passes/passes.h"

// An export spells a quantized layer out, as float arithmetic between dequantizing and quantizing. These passes make of
// that the primitive that a file's own quantized layer records.

namespace penlight::impl {
namespace {

bool is_one_number(const Operand& operand) { return varies_only_along(operand.view, -1); }

// The value of a float32 literal, plus `shift`, if that is a whole number that `dtype` holds.
std::optional<int32_t> integer_literal(const Node& node, DType dtype, int32_t shift = 0) {
  if (!node.is<Literal>() || node.type.dtype != DType::Float32) return std::nullopt;
  float value = 0;
  std::memcpy(&value, &node.as<Literal>()->bits, sizeof(value));
  value += static_cast<float>(shift);
  const float least = dtype == DType::Int8 ? -128 : 0;
  const bool fits = value >= least && value <= least + 255 && value == std::floor(value);
  return fits ? std::optional(static_cast<int32_t>(value)) : std::nullopt;
}

class SpelledInt8Product {
 public:
  SpelledInt8Product(Graph& graph, int32_t id)
      : graph_(graph),
        node_(graph[id]),
        channels_(node_.type.sizes[node_.is<Conv>() ? 1 : node_.type.rank() - 1]),
        input_(graph, node_.operands[0]),
        weights_(graph, node_.operands[1]) {}

  bool fits(const Backend& backend) const {
    if (!input_.integers || !weights_.integers || weights_.integers->dtype != DType::Int8 || weights_.zero_point ||
        !graph_[weights_.integers->node].is_constant) {
      return false;
    }
    const View& weights = node_.operands[1].view;
    const int batch = weights.rank() - 2;
    if (node_.is<MatMul>() && !varies_only_along({weights.sizes.slice(0, batch), weights.strides.slice(0, batch)}, -1))
      return false;
    Node fused = node_;
    fused.set_quantized({Quantized::Kind::Int8});
    return has_kernel_for(backend, fused) && (!input_.scale || is_one_number(*input_.scale)) &&
           (!weights_.scale || weight_scale_stride()) && (!input_.zero_point || is_integer_number(*input_.zero_point));
  }

  Node rewritten() {
    std::optional<Operand> scale;
    if (weights_.scale) scale = spread(*weights_.scale, weight_scale_stride().value_or(0));
    if (input_.scale) {
      const Operand other = spread(*input_.scale, 0);
      scale = scale ? add(Elementwise{ElementOp::Mul}, {DType::Float32, {channels_}}, {*scale, other}) : other;
    }
    node_.operands = {graph_.before_widening(input_.cast), graph_.before_widening(weights_.cast), zero_point()};
    node_.set_quantized({Quantized::Kind::Int8});
    if (scale) node_.fusion().epilogue.scale = node_.append(*scale);
    return std::move(node_);
  }

 private:
  DType input_dtype() const { return graph_[input_.cast.node].operands[0].dtype; }

  bool is_integer_number(const Operand& operand) const {
    const Node& node = graph_[operand.node];
    const DType dtype = input_dtype();
    return integer_literal(node, dtype) ||
           (node.widens_integers() && node.numel() == 1 && node.operands[0].dtype == dtype);
  }

  // From one output channel's scale to the next, unless the scales vary in some other way.
  std::optional<int64_t> weight_scale_stride() const {
    const View& scales = weights_.scale->view;  // NOLINT(bugprone-unchecked-optional-access): the callers check.
    if (varies_only_along(scales, -1)) return 0;
    const Operand& read = node_.operands[1];
    const int64_t stride = read.view.strides[node_.is<Conv>() ? 0 : read.view.rank() - 1];
    const Dims& strides = graph_[read.node].logical_strides;
    for (int dim = 0; dim < scales.rank() && graph_.reads_whole(read); ++dim) {
      if (varies_only_along(scales, dim) && scales.sizes[dim] == channels_ && strides[dim] == stride)
        return scales.strides[dim];
    }
    return std::nullopt;
  }

  Operand spread(Operand operand, int64_t stride) const {
    operand.view = {{channels_}, {stride}, operand.view.offset};
    return operand;
  }

  Operand zero_point() {
    const DType dtype = input_dtype();
    Literal literal{0};
    if (input_.zero_point) {
      const Node& given = graph_[input_.zero_point->node];
      if (given.widens_integers()) return as_number(given.operands[0]);
      const auto byte = static_cast<uint8_t>(integer_literal(given, dtype).value_or(0));
      std::memcpy(&literal.bits, &byte, sizeof(byte));
    }
    return add(literal, {dtype, {}}, {});
  }

  Operand add(const Primitive& primitive, const TensorType& type, std::vector<Operand> operands) {
    return graph_.schedule_new(primitive, type, std::move(operands), node_.origin);
  }

  Graph& graph_;
  Node node_;
  int64_t channels_;
  Dequantization input_;
  Dequantization weights_;
};

class Int8Narrower {
 public:
  explicit Int8Narrower(Graph& graph)
      : graph_(graph), uses_(graph.count_uses()), updates_(graph.count_earlier_updates()) {}

  void run() {
    for (const int32_t id : graph_.schedule) {
      const Node& reader = graph_[id];
      if (!reader.is<Elementwise>() || !is_byte(reader.type.dtype)) continue;
      std::optional<Node> fused = reader.is_elementwise(ElementOp::Cast) ? narrowed(id) : bounded(id);
      if (!fused) continue;
      fused->is_output = reader.is_output;
      graph_[id] = std::move(*fused);
    }
    graph_.remove_dead_nodes();
  }

 private:
  // The node that `reader` alone reads, element by element, as its first operand.
  const Node* source_of(const Node& reader, int32_t root) const {
    const Operand& read = reader.operands[0];
    const bool is_private = uses_[read.node] == 1 && updates_[read.node] == updates_[root];
    return is_private && graph_.reads_in_order(read) ? &graph_[read.node] : nullptr;
  }

  std::optional<Node> narrowed(int32_t id) const {
    const DType dtype = graph_[id].type.dtype;
    const Node* source = source_of(graph_[id], id);
    std::optional<int32_t> shift = 0;
    if (source != nullptr && source->is_elementwise(ElementOp::Add)) {
      shift = integer_literal(graph_[source->operands[1].node], dtype);
      source = source_of(*source, id);
    }
    if (source == nullptr || !shift || !source->is_int8() || source->fusion().epilogue.activation != ElementOp::Round ||
        source->fusion().epilogue.lower == Epilogue::kAbsent || source->fusion().epilogue.upper == Epilogue::kAbsent) {
      return std::nullopt;
    }
    // A cast wraps around, and the kernels saturate.
    for (const int bound : {source->fusion().epilogue.lower, source->fusion().epilogue.upper}) {
      if (!integer_literal(graph_[source->operands[bound].node], dtype, *shift)) return std::nullopt;
    }
    Node fused = *source;
    fused.type.dtype = dtype;
    fused.fusion().epilogue.activation.reset();
    fused.fusion().epilogue.shift = *shift;
    return fused;
  }

  std::optional<Node> bounded(int32_t id) const {
    const Node& reader = graph_[id];
    const bool is_least = reader.is_elementwise(ElementOp::Max);
    if (!is_least && !reader.is_elementwise(ElementOp::Min)) return std::nullopt;
    const Node* source = source_of(reader, id);
    if (source == nullptr || !source->is_int8() || !is_one_number(reader.operands[1]) ||
        source->fusion().epilogue.most != Epilogue::kAbsent ||
        (is_least && source->fusion().epilogue.least != Epilogue::kAbsent)) {
      return std::nullopt;
    }
    Node fused = *source;
    (is_least ? fused.fusion().epilogue.least : fused.fusion().epilogue.most) =
        fused.append(as_number(reader.operands[1]));
    return fused;
  }

  Graph& graph_;
  const std::vector<int32_t> uses_;
  const std::vector<int32_t> updates_;
};

}  // namespace

void find_int8_products(Graph& graph, const Backend& backend) {
  for (const int32_t id : std::exchange(graph.schedule, {})) {
    const Node& node = graph[id];
    if ((node.is<Conv>() || node.is<MatMul>()) && node.type.dtype == DType::Float32 &&
        !graph[node.operands[1].node].is_leaf() && node.quantized().kind == Quantized::Kind::No) {
      if (SpelledInt8Product pattern(graph, id); pattern.fits(backend)) {
        Node rewritten = pattern.rewritten();
        graph[id] = std::move(rewritten);
      }
    }
    graph.schedule.push_back(id);
  }
  graph.remove_dead_nodes();
}

void narrow_int8_results(Graph& graph) { Int8Narrower(graph).run(); }

}  // namespace penlight::impl
