#include "graph/tape.h"

#include <bit>
#include <cstddef>
#include <utility>

namespace penlight::impl {
namespace {

// A node is a NodeHeader, its attributes, its sizes and its operands.
struct NodeHeader {
  uint8_t kind;
  DType dtype;
  uint8_t rank;
  uint8_t attribute_words;
  uint32_t operand_count;
};

// An operand is an OperandHeader, its sizes, its strides unless it is contiguous, and its offset's parameter if any.
struct OperandHeader {
  int32_t node;
  uint16_t rank;
  bool contiguous;
  bool movable;
};

constexpr size_t kConstantWord = 1 + offsetof(Input, constant_id) / sizeof(int64_t);
constexpr size_t kSpentWord = 1 + offsetof(Input, is_spent) / sizeof(int64_t);

}  // namespace

int32_t Tape::add_node(PrimitiveBytes primitive, const TensorType& type, size_t operand_count, const Site& site) {
  const size_t attribute_words = primitive.attributes.size() / sizeof(int64_t);
  nodes_.push_back({words_.size(), numel(type.sizes), type.dtype, site});
  words_.push_back(std::bit_cast<int64_t>(
      NodeHeader{static_cast<uint8_t>(primitive.kind), type.dtype, static_cast<uint8_t>(type.rank()),
                 static_cast<uint8_t>(attribute_words), static_cast<uint32_t>(operand_count)}));
  for (size_t i = 0; i < attribute_words; ++i) {
    std::memcpy(&words_.emplace_back(), &primitive.attributes[i * sizeof(int64_t)], sizeof(int64_t));
  }
  append(type.sizes);
  return size() - 1;
}

void Tape::add_operand(int32_t node, const View& view) {
  const int64_t extent = view.extent();
  const OperandHeader header{node, static_cast<uint16_t>(view.rank()), view.is_contiguous(),
                             extent > 0 && extent < nodes_[node].numel};
  words_.push_back(std::bit_cast<int64_t>(header));
  append(view.sizes);
  if (!header.contiguous) append(view.strides);
  if (header.movable) words_.push_back(add_parameter(view.offset));
}

int32_t Tape::add_input(const Input& input, const TensorType& type, const Buffer& buffer) {
  inputs_.push_back(buffer);
  return add_node(PrimitiveBytes::of(input), type, 0, {});
}

int32_t Tape::add_parameter(int64_t bits) {
  parameters_.push_back(bits);
  return static_cast<int32_t>(parameters_.size()) - 1;
}

void Tape::replace_input(int32_t node, Buffer buffer) {
  size_t index = 0;
  for (int32_t before = 0; before < node; ++before) index += kind(before) == AllPrimitives::index_of<Input>() ? 1 : 0;
  inputs_[index] = std::move(buffer);
  words_[nodes_[node].start + kConstantWord] = 0;
}

void Tape::spend_input(int32_t node) { words_[nodes_[node].start + kSpentWord] = 1; }

void Tape::keep_inputs() {
  for (int32_t node = 0; node < size(); ++node) {
    if (kind(node) == AllPrimitives::index_of<Input>()) words_[nodes_[node].start + kSpentWord] = 0;
  }
}

void Tape::finish(std::span<const int32_t> outputs) {
  if (outputs_start_ > 0) words_.resize(outputs_start_ - 1);
  kept_outputs_.clear();
  words_.push_back(-1);  // No node starts with this word, so the end of the nodes is part of the key.
  outputs_start_ = words_.size();
  words_.insert(words_.end(), outputs.begin(), outputs.end());
}

void Tape::clear() {
  words_.clear();
  nodes_.clear();
  parameters_.clear();
  inputs_.clear();
  kept_outputs_.clear();
  outputs_start_ = 0;
}

uint64_t Tape::fingerprint() const {
  const auto term = [](int64_t word, size_t position) {
    const uint64_t mixed = (static_cast<uint64_t>(word) ^ position * 0x9e3779b97f4a7c15) * 0xd6e8feb86659fd93;
    return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
  };
  uint64_t sum = 0;
  for (size_t i = 0; i < words_.size(); ++i) sum += term(words_[i], i);
  for (int32_t node = 0; node < size(); ++node) {
    const size_t at = nodes_[node].start + kConstantWord;
    if (kind(node) == AllPrimitives::index_of<Input>() && words_[at] != 0) sum += term(1, at) - term(words_[at], at);
  }
  return sum;
}

int Tape::kind(int32_t node) const { return std::bit_cast<NodeHeader>(words_[nodes_[node].start]).kind; }

void Tape::for_each_source(int32_t node, FunctionRef<void(int32_t)> visit) const {
  const auto header = std::bit_cast<NodeHeader>(words_[nodes_[node].start]);
  size_t at = nodes_[node].start + 1 + header.attribute_words + header.rank;
  for (uint32_t i = 0; i < header.operand_count; ++i) {
    const auto [source, rank, contiguous, movable] = std::bit_cast<OperandHeader>(words_[at]);
    visit(source);
    at += 1 + rank * (contiguous ? 1 : 2) + (movable ? 1 : 0);
  }
}

Tape::Node Tape::decode(int32_t node) const {
  const int64_t* next = &words_[nodes_[node].start];
  const auto take = [&](size_t count) { return std::span(std::exchange(next, next + count), count); };

  const auto header = std::bit_cast<NodeHeader>(*next++);
  Node decoded;
  decoded.primitive = {header.kind, std::as_bytes(take(header.attribute_words))};
  decoded.type = {header.dtype, Dims(take(header.rank))};
  decoded.operands.resize(header.operand_count);
  for (Operand& operand : decoded.operands) {
    const auto [source, rank, contiguous, movable] = std::bit_cast<OperandHeader>(*next++);
    operand.node = source;
    operand.dtype = nodes_[source].dtype;
    operand.view = View::contiguous(Dims(take(rank)));
    if (!contiguous) operand.view.strides = Dims(take(rank));
    if (movable) {
      operand.offset_parameter = static_cast<int32_t>(*next++);
      operand.view.offset = parameters_[operand.offset_parameter];
    }
  }
  return decoded;
}

}  // namespace penlight::impl
