#include "plan/graph.h"

#include <algorithm>
#include <cstring>

namespace penlight::impl {
namespace {

template <class P>
Primitive decode_as(std::span<const std::byte> attributes) {
  P recorded{};
  if constexpr (!std::is_empty_v<P>) std::memcpy(&recorded, attributes.data(), sizeof(P));
  Planned<P> planned{};
  static_cast<P&>(planned) = recorded;
  return planned;
}

template <class... Recorded>
Primitive decode(PrimitiveBytes bytes, PrimitiveList<Recorded...> /*list*/) {
  static constexpr std::array kDecoders = {&decode_as<Recorded>...};
  return kDecoders[bytes.kind](bytes.attributes);
}

template <class P>
PrimitiveBytes encode_as(const Primitive& primitive) {
  return PrimitiveBytes::of<P>(std::get<Planned<P>>(primitive));
}

template <class... Recorded>
PrimitiveBytes encode(const Primitive& primitive, PrimitiveList<Recorded...> /*list*/) {
  static constexpr std::array kEncoders = {&encode_as<Recorded>...};
  ensure(primitive.index() < kEncoders.size(), "a primitive of the planner's can't go on a tape");
  return kEncoders[primitive.index()](primitive);
}

// Such as a row of a table of positions. A plan that folded it would hold for that row alone.
bool reads_moving_part(const Operand& operand, const Node& source) {
  constexpr int64_t kLargestPart = 1 << 12;
  return operand.offset_parameter != Operand::kFixedOffset &&
         operand.view.extent() <= std::min(kLargestPart, source.numel() / 16);
}

std::string describe_weights(const Node& node) {
  if (node.is_int8()) return "(int8)";
  if (node.multiplies_halves()) return fmt::format("({})", node.operands[1].dtype);
  const std::optional<PackedWeights>& weights = node.fusion().weights;
  if (weights && weights->pack.bits > 0)
    return fmt::format("(int{} {})", weights->pack.bits, node.rounds_input() ? "blocks" : "weights");
  const DType dtype = node.operands[1].dtype;
  return size_of(dtype) == 2 ? fmt::format("({} weights)", dtype) : "";
}

}  // namespace

const Fusion& Node::fusion() const {
  if (is<Conv>()) return *as<Conv>();
  if (is<Lstm>()) return *as<Lstm>();
  if (is<Gru>()) return *as<Gru>();
  if (is<Lookup>()) return *as<Lookup>();
  return std::get<Planned<MatMul>>(primitive);
}

Quantized Node::quantized() const {
  if (is<Conv>()) return as<Conv>()->quantized;
  if (is<Lookup>()) return as<Lookup>()->quantized;
  return is<MatMul>() ? as<MatMul>()->quantized : Quantized();
}

const PackedWeights& Node::packed_weights() const {
  const std::optional<PackedWeights>& weights = fusion().weights;
  if (!weights) fail(ErrorCode::Internal, "internal error: a node's weights were not packed");
  return *weights;
}

bool Node::widens() const {
  if (!is_elementwise(ElementOp::Cast) || type.dtype != DType::Float32) return false;
  const DType from = operands[0].dtype;
  return from == DType::Int8 || from == DType::UInt8 || from == DType::Float16 || from == DType::BFloat16;
}

int Node::append(const Operand& operand) {
  operands.push_back(operand);
  return static_cast<int>(operands.size()) - 1;
}

Graph::Graph(const Tape& tape) : outputs(tape.outputs().begin(), tape.outputs().end()) {
  nodes_.reserve(tape.size() + tape.size() / 2);
  int32_t inputs = 0;
  auto output = outputs.begin();
  for (int32_t id = 0; id < tape.size(); ++id) {
    Tape::Node decoded = tape.decode(id);
    add(decode(decoded.primitive, AllPrimitives{}), decoded.type, std::move(decoded.operands), id);
    Node& node = nodes_.back();
    if (node.is<Input>()) node.as<Input>()->index = inputs++;
    if (output != outputs.end() && *output == id) {
      ++output;
      node.is_output = true;
      node.is_constant = node.is_constant && node.is_leaf();  // An output needs a buffer of its own on every call.
    }
    schedule.push_back(id);
  }
  remove_dead_nodes();
}

Operand Graph::add(Primitive primitive, const TensorType& type, std::vector<Operand> operands, int32_t origin) {
  const View whole = View::contiguous(type.sizes);
  nodes_.push_back({std::move(primitive), type, std::move(operands), origin, whole.strides, whole.strides});
  classify(nodes_.back());
  return {size() - 1, Operand::kFixedOffset, type.dtype, whole};
}

Operand Graph::schedule_new(Primitive primitive, const TensorType& type, std::vector<Operand> operands,
                            int32_t origin) {
  const Operand result = add(std::move(primitive), type, std::move(operands), origin);
  schedule.push_back(result.node);
  return result;
}

void Graph::classify(Node& node) const {
  if (const auto* input = node.as<Input>()) {
    node.is_constant = node.depends_on_weights = input->constant_id != 0;
    return;
  }
  node.is_constant = !node.is<Parameter>();
  int64_t read = 0;
  for (const Operand& operand : node.operands) {
    node.is_constant = node.is_constant && nodes_[operand.node].is_constant;
    node.depends_on_weights = node.depends_on_weights || nodes_[operand.node].depends_on_weights;
    if (!node.is<Pack>() && reads_moving_part(operand, nodes_[operand.node])) node.is_constant = false;
    read += nodes_[operand.node].numel();
  }
  // A result larger than its sources, such as a weight expanded to the batch, is cheaper to compute than to keep.
  if (!node.operands.empty() && !node.is<Pack>() && node.numel() > read) node.is_constant = false;
  if (node.widens_integers()) node.is_constant = false;
}

void Graph::fix_offset(Operand& operand) {
  if (operand.offset_parameter != Operand::kFixedOffset)
    guards.push_back({operand.offset_parameter, operand.view.offset});
  operand.offset_parameter = Operand::kFixedOffset;
}

bool Graph::reads_whole(const Operand& operand) const {
  return operand.view.numel() == nodes_[operand.node].numel() && operand.view.is_dense();
}

Operand Graph::before_widening(Operand floats) {
  Operand stored = nodes_[floats.node].operands[0];
  fix_offset(floats);
  fix_offset(stored);
  if (!stored.view.is_contiguous())
    stored = schedule_new(Elementwise::cast(stored.dtype), {stored.dtype, stored.view.sizes}, {stored},
                          nodes_[floats.node].origin);
  stored.view = {floats.view.sizes, floats.view.strides, stored.view.offset + floats.view.offset};
  return stored;
}

std::vector<int32_t> Graph::count_uses() const {
  std::vector<int32_t> uses(nodes_.size());
  for (const int32_t id : outputs) ++uses[id];
  for (const int32_t id : schedule) {
    for (const Operand& operand : nodes_[id].operands) ++uses[operand.node];
  }
  return uses;
}

std::vector<int32_t> Graph::count_earlier_updates() const {
  std::vector<int32_t> earlier(nodes_.size());
  int32_t updates = 0;
  for (const int32_t id : schedule) {
    earlier[id] = updates;
    if (nodes_[id].is_update()) ++updates;
  }
  return earlier;
}

void Graph::remove_dead_nodes() {
  std::vector<bool> needed(nodes_.size());
  for (const int32_t id : outputs) needed[id] = true;
  for (auto id = schedule.rbegin(); id != schedule.rend(); ++id) {
    if (!needed[*id]) continue;
    for (const Operand& operand : nodes_[*id].operands) needed[operand.node] = true;
  }
  std::erase_if(schedule, [&](int32_t id) { return !needed[id]; });
}

PrimitiveBytes bytes_of(const Primitive& primitive) { return encode(primitive, AllPrimitives{}); }

std::pair<int64_t, int64_t> sizes_around_axis(const Node& resample) {
  const int64_t axis = resample.as<Resample>()->axis;
  const int64_t inner = resample.strides[axis];
  return {resample.numel() / resample.type.sizes[axis] / inner, inner};
}

double work_of(const Node& node) {
  const auto count = static_cast<double>(node.numel());
  if (node.is<MatMul>()) return count * static_cast<double>(node.operands[0].view.sizes.back());
  if (node.is<Conv>()) return count * static_cast<double>(numel(node.operands[1].view.sizes.slice(1, 4)));
  if (const auto* correlate = node.as<Correlate>()) {
    const View& y = node.operands[1].view;
    return count / static_cast<double>(correlate->parts * y.sizes[1]) * static_cast<double>(y.numel());
  }
  if (node.is<Resample>()) return count * static_cast<double>(node.operands[1].view.sizes[0]);
  if (node.is<Lstm>() || node.is<Gru>()) return count * static_cast<double>(node.operands[1].view.sizes.back());
  return node.operands.empty() ? count : std::max(count, static_cast<double>(node.operands.back().view.numel()));
}

bool varies_only_along(const View& view, int dim) {
  for (int other = 0; other < view.rank(); ++other) {
    if (other != dim && view.sizes[other] > 1 && view.strides[other] != 0) return false;
  }
  return true;
}

Chain copy_chain(DType dtype) { return {{{ElementOp::Cast, dtype, {}}}}; }

std::string describe(const Node& node) {
  std::string text;
  const auto add = [&](std::string_view part) { text.append(text.empty() ? "" : "+").append(part); };
  if (const auto* chain = node.as<Chain>()) {
    for (const Chain::Op& each : chain->ops) add(name_of(each.op));
    return text;
  }
  if (const auto* strips = node.as<Strips>()) {
    for (const StripStage& stage : *strips->stages) text.append(text.empty() ? "" : " | ").append(describe(stage.node));
    return text;
  }
  if (const auto* siblings = node.as<Siblings>()) {
    for (const Node& part : *siblings->parts)
      text.append(text.empty() ? "" : siblings->is_gated ? " * " : ", ").append(describe(part));
    return text;
  }
  add(std::visit([](const auto& primitive) { return primitive.name; }, node.primitive));
  if (!node.has_weights()) return text;
  text += describe_weights(node);
  const Epilogue& epilogue = node.fusion().epilogue;
  if (epilogue.bias != Epilogue::kAbsent) add("bias");
  if (epilogue.residual != Epilogue::kAbsent) add("residual");
  if (epilogue.lower != Epilogue::kAbsent || epilogue.upper != Epilogue::kAbsent) add("clamp");
  if (epilogue.activation) add(name_of(*epilogue.activation));
  if (node.is_int8() && node.type.dtype != DType::Float32) add("narrow");
  return text;
}

}  // namespace penlight::impl
