#include "backends/cpu/products/attention_heads.h"

#include <algorithm>
#include <cstring>

namespace penlight::impl::cpu {
namespace {

// A mask this low leaves no weight beside a key that it does not hide. Many models use the lowest float for that.
constexpr float kHidingBias = -1e37F;

uint64_t eight_flags(const std::byte* flags) {
  uint64_t word = 0;
  std::memcpy(&word, flags, sizeof(word));
  return word;
}

}  // namespace

AttentionHeads::AttentionHeads(const Attention& primitive, const Node& node, const Simd& kernels)
    : simd(kernels), attention(primitive), operands(node.operands) {
  const View& query = operands[Attention::kQuery].view;
  const View& key = operands[Attention::kKey].view;
  const int rank = query.rank();
  const auto is_shared = [&](int dim) {
    return query.sizes[dim] == 1 || (key.strides[dim] == 0 && operands[Attention::kValue].view.strides[dim] == 0);
  };
  for (head_rank_ = rank - 2; head_rank_ > 0 && is_shared(head_rank_ - 1);) --head_rank_;
  positions = query.sizes[rank - 2];
  depth = query.sizes.back();
  width = node.type.sizes.back();
  capacity = key.sizes[rank - 2];
  heads = numel(query.sizes.slice(0, head_rank_));
  queries = numel(query.sizes.slice(head_rank_, rank - 1));
}

int64_t AttentionHeads::keys_in_use(const KernelCall& call) const {
  return std::clamp<int64_t>(*call.in<int64_t>(Attention::kCount), 1, capacity);
}

const std::byte* AttentionHeads::query_row(const KernelCall& call, int operand, int64_t head, int64_t query) const {
  const View& view = operands[operand].view;
  int64_t offset = 0;
  for (int64_t dim = view.rank() - 2, rest = head * queries + query; dim >= 0 && rest > 0; --dim) {
    if (view.sizes[dim] == 1) continue;
    offset += rest % view.sizes[dim] * view.strides[dim];
    rest /= view.sizes[dim];
  }
  return call.in(operand) + offset * size_of(operands[operand].dtype);
}

const std::byte* AttentionHeads::key_row(const KernelCall& call, int operand, int64_t head, int64_t key) const {
  const View& view = operands[operand].view;
  const int64_t offset =
      offset_at(view.sizes.slice(0, head_rank_), view.strides, head) + key * view.strides[view.rank() - 2];
  return call.in(operand) + offset * size_of(operands[operand].dtype);
}

void AttentionHeads::load_queries(const KernelCall& call, int64_t head, Range some, float* out, int64_t stride) const {
  for (int64_t i = 0; i < some.size(); ++i) {
    copy_run(query_row(call, Attention::kQuery, head, some.first + i), operands[Attention::kQuery].view.strides.back(),
             reinterpret_cast<std::byte*>(out + i * stride), 1, depth, sizeof(float));
    simd.scale(out + i * stride, depth, *call.in<float>(Attention::kScale));
    std::fill(out + i * stride + depth, out + (i + 1) * stride, 0.0F);
  }
}

int64_t AttentionHeads::causal_end(int64_t query, int64_t count) const {
  if (attention.later_keys == Attention::Hiding::None) return count;
  return std::clamp<int64_t>(query % positions + 1 + (attention.queries_are_last != 0 ? count - positions : 0), 0,
                             count);
}

int64_t AttentionHeads::masked_end(const std::byte* mask, int64_t end) const {
  const int64_t step = operands[Attention::kMask].view.strides.back();
  int64_t seen = end;
  if (operands[Attention::kMask].dtype == DType::Bool) {
    while (step == 1 && seen >= 8 && eight_flags(mask + seen - 8) == 0) seen -= 8;
    while (seen > 0 && mask[(seen - 1) * step] == std::byte{0}) --seen;
  } else {
    while (seen > 0 && reinterpret_cast<const float*>(mask)[(seen - 1) * step] <= kHidingBias) --seen;
  }
  return seen == 0 ? end : seen;
}

void AttentionHeads::hide(const KernelCall& call, int64_t head, int64_t query, int64_t count, Range keys,
                          float* scores) const {
  const auto hidden = [](Attention::Hiding how, float score) {
    return how == Attention::Hiding::Replaces ? kNever : score + kNever;
  };
  for (int64_t i = std::max<int64_t>(causal_end(query, count) - keys.first, 0); i < keys.size(); ++i)
    scores[i] = hidden(attention.later_keys, scores[i]);
  if (attention.mask == Attention::Hiding::None) return;

  const Operand& operand = operands[Attention::kMask];
  const int64_t step = operand.view.strides.back();
  const std::byte* mask = query_row(call, Attention::kMask, head, query) + keys.first * step * size_of(operand.dtype);
  if (operand.dtype == DType::Bool) {
    constexpr uint64_t kAllVisible = 0x0101010101010101;
    for (int64_t i = 0; i < keys.size(); ++i) {
      while (step == 1 && i + 8 < keys.size() && eight_flags(mask + i) == kAllVisible) i += 8;
      if (mask[i * step] == std::byte{0}) scores[i] = hidden(attention.mask, scores[i]);
    }
  } else if (step == 1) {
    simd.float_loop(ElementOp::Add)(scores, mask, nullptr, scores, keys.size());
  } else {
    for (int64_t i = 0; i < keys.size(); ++i) scores[i] += reinterpret_cast<const float*>(mask)[i * step];
  }
}

}  // namespace penlight::impl::cpu
