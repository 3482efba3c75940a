#include "plan/passes/matching.h"

#include <cmath>

#include "core/scalar.h"

namespace penlight::impl {

bool is_number(const Graph& graph, const Tape& tape, const Operand& operand, double wanted,
               std::vector<Guard>& guards) {
  const Node* node = &graph[operand.node];
  while (node->is_elementwise(ElementOp::Cast) && node->operands[0].dtype == node->type.dtype)
    node = &graph[node->operands[0].node];
  if (!node->is_scalar()) return false;
  const auto* parameter = node->as<Parameter>();
  const int64_t bits =
      parameter != nullptr ? tape.parameters()[parameter->index] : static_cast<int64_t>(node->as<Literal>()->bits);
  if (parameter != nullptr) guards.push_back({static_cast<int32_t>(parameter->index), bits});
  const double value = Scalar::load(reinterpret_cast<const std::byte*>(&bits), node->type.dtype).to_double();
  return value == wanted && std::signbit(value) == std::signbit(wanted);
}

Operand as_number(Operand operand) {
  operand.view = {{}, {}, operand.view.offset};
  return operand;
}

bool has_kernel_for(const Backend& backend, const Node& node) {
  std::vector<TensorType> types;
  types.reserve(node.operands.size());
  for (const Operand& operand : node.operands) types.push_back({operand.dtype, operand.view.sizes});
  return backend.has_kernel(bytes_of(node.primitive), types);
}

Dequantization::Dequantization(const Graph& graph, const Operand& operand) : cast(operand) {
  const auto take = [&](ElementOp op, std::optional<Operand>& other) {
    const Node& node = graph[cast.node];
    if (!node.is_elementwise(op) || !graph.reads_in_order(node.operands[0])) return;
    other = node.operands[1];
    cast.node = node.operands[0].node;
  };
  take(ElementOp::Mul, scale);
  take(ElementOp::Sub, zero_point);
  if (graph[cast.node].widens_integers()) integers = graph[cast.node].operands.front();
}

std::vector<Operand> int8_rows(const Graph& graph, const Operand& input) {
  const Dequantization spelled(graph, input);
  if (!spelled.integers || !spelled.scale || spelled.integers->dtype != DType::Int8 || !graph.reads_in_order(input))
    return {};
  const int64_t rows = input.view.sizes[0];
  const int64_t depth = input.view.sizes[1];
  std::vector<Operand> operands;
  // Each keeps the dimensions that it may vary along.
  const auto add = [&](Operand operand, const Dims& sizes, int kept) {
    const std::optional<View> view = operand.view.reshaped(sizes);
    if (!view || (kept < sizes.size() && view->strides.back() != 0)) return false;
    operand.view = {sizes.slice(0, kept), view->strides.slice(0, kept), view->offset};
    operands.push_back(operand);
    return true;
  };
  if (!add(*spelled.integers, {rows, depth}, 2) ||
      !add(*spelled.scale, {rows, depth / Quantized::kBlock, Quantized::kBlock}, 2))
    return {};
  // A zero point comes out of a whole sum at once, so it takes one scale for the row.
  const bool has_one_scale = depth == Quantized::kBlock || operands[1].view.strides[1] == 0;
  return !spelled.zero_point || (has_one_scale && add(*spelled.zero_point, {rows, depth}, 1)) ? operands
                                                                                              : std::vector<Operand>();
}

}  // namespace penlight::impl
