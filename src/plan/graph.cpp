#include "plan/graph.h"

#include <algorithm>
#include <cstring>

namespace penlight::impl {
namespace {

template <class P>
Primitive decode_as(std::span<const std::byte> attributes) {
  P primitive{};
  if constexpr (!std::is_empty_v<P>) std::memcpy(&primitive, attributes.data(), sizeof(P));
  return primitive;
}

template <class... Recorded>
Primitive decode(PrimitiveBytes bytes, PrimitiveList<Recorded...> /*list*/) {
  static constexpr std::array kDecoders = {&decode_as<Recorded>...};
  return kDecoders[bytes.kind](bytes.attributes);
}

}  // namespace

bool Node::widens_bytes() const {
  const auto* elementwise = as<Elementwise>();
  return elementwise != nullptr && elementwise->op == ElementOp::Cast && type.dtype == DType::Float32 &&
         (operands[0].dtype == DType::Int8 || operands[0].dtype == DType::UInt8);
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
    if (node.is<Input>()) node.input_index = inputs++;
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
    read += nodes_[operand.node].numel();
  }
  // A result larger than its sources, such as a weight expanded to the batch, is cheaper to compute than to keep.
  if (!node.operands.empty() && !node.is<Pack>() && node.numel() > read) node.is_constant = false;
  if (node.widens_bytes()) node.is_constant = false;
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
  Operand bytes = nodes_[floats.node].operands[0];
  fix_offset(floats);
  fix_offset(bytes);
  if (!bytes.view.is_contiguous()) {
    bytes = add(Elementwise::cast(bytes.dtype), {bytes.dtype, bytes.view.sizes}, {bytes}, nodes_[floats.node].origin);
    schedule.push_back(bytes.node);
  }
  bytes.view = {floats.view.sizes, floats.view.strides, bytes.view.offset + floats.view.offset};
  return bytes;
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
    if (nodes_[id].is<Update>()) ++updates;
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

PrimitiveBytes bytes_of(const Primitive& primitive) {
  return std::visit(
      []<class P>(const P& value) -> PrimitiveBytes {
        if constexpr (std::is_trivially_copyable_v<P>) {
          return PrimitiveBytes::of(value);
        } else {
          fail(ErrorCode::Internal, "internal error: a {} can't go on a tape", P::name);
        }
      },
      primitive);
}

double work_of(const Node& node) {
  const auto count = static_cast<double>(node.numel());
  if (node.is<MatMul>()) return count * static_cast<double>(node.operands[0].view.sizes.back());
  if (node.is<Conv>()) return count * static_cast<double>(numel(node.operands[1].view.sizes.slice(1, 4)));
  if (const auto* correlate = node.as<Correlate>()) {
    const View& y = node.operands[1].view;
    return count / static_cast<double>(correlate->parts * y.sizes[1]) * static_cast<double>(y.numel());
  }
  if (node.is<Lstm>()) return count * static_cast<double>(node.operands[1].view.sizes.back());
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
    for (const Chain::Step& step : chain->steps) add(name_of(step.op));
    return text;
  }
  if (const auto* strips = node.as<Strips>()) {
    for (const Node& stage : *strips->stages) text.append(text.empty() ? "" : " | ").append(describe(stage));
    return text;
  }
  add(std::visit([](const auto& primitive) { return primitive.name; }, node.primitive));
  const Epilogue& epilogue = node.epilogue;
  if (node.reads_bytes()) text += "8";
  if (epilogue.bias != Epilogue::kAbsent) add("bias");
  if (epilogue.residual != Epilogue::kAbsent) add("residual");
  if (epilogue.lower != Epilogue::kAbsent || epilogue.upper != Epilogue::kAbsent) add("clamp");
  if (epilogue.activation) add(name_of(*epilogue.activation));
  if (node.reads_bytes() && node.type.dtype != DType::Float32) add("narrow");
  return text;
}

}  // namespace penlight::impl
