#include <algorithm>

#include "backends/vulkan/kernels/kernel.h"

namespace penlight::impl::vulkan {
namespace {

static_assert(static_cast<int>(Attention::Hiding::Replaces) == kReplaces);

// As in attention.comp.
constexpr int64_t kQueryLines = kGroupSize / (kAttentionKeys / 4);
constexpr int64_t kMostVectors = 4;

constexpr int64_t kMostParts = 16;
// With no more, it is a decoder's step, whose keys are a cache however they were made.
constexpr int64_t kFewQueries = 8;

// The leading dimensions along which the keys or the values change.
int head_rank_of(const Kernel& kernel) {
  const auto is_shared = [&](int dim) {
    return stride_of(kernel.view(Attention::kKey), dim) == 0 && stride_of(kernel.view(Attention::kValue), dim) == 0;
  };
  int rank = kernel.view(Attention::kQuery).rank() - 2;
  while (rank > 0 && is_shared(rank - 1)) --rank;
  return rank;
}

bool lies_in_vectors(Kernel& kernel, int operand) {
  const View& view = kernel.view(operand);
  for (int dim = 0; dim < view.rank() - 1; ++dim) {
    if (stride_of(view, dim) % 4 != 0) return false;
  }
  return view.strides.back() == 1 && kernel.is_in_vectors(operand, {view.sizes.back()});
}

void describe_operands(DispatchBuilder<AttentionArguments>& dispatch, const Kernel& kernel, bool has_mask) {
  AttentionArguments& args = dispatch.args;
  const View& query = kernel.view(Attention::kQuery);
  const View& key = kernel.view(Attention::kKey);
  const View& value = kernel.view(Attention::kValue);
  const int last = query.rank() - 1;
  const int head_rank = head_rank_of(kernel);
  for (int slot = 0; slot < (has_mask ? 4 : 3); ++slot) {
    const int operand = slot < 3 ? slot : int{Attention::kMask};
    dispatch.read(slot, operand, args.offsets[slot]);
    args.steps[slot] = stride_of(kernel.view(operand), last);
  }
  dispatch.read_number(4, Attention::kScale, args.scale);
  dispatch.read_number(5, Attention::kCount, args.count);
  const Dims mask_strides = has_mask ? kernel.view(Attention::kMask).strides.slice(0, last) : Dims::filled(last, 0);
  args.query_rank = Walk(query.sizes.slice(0, last), {query.strides.slice(0, last), mask_strides}, Dims::iota(last))
                        .write(args.query_dims);
  args.head_rank = Walk(query.sizes.slice(0, head_rank),
                        {key.strides.slice(0, head_rank), value.strides.slice(0, head_rank)}, Dims::iota(head_rank))
                       .write(args.head_dims);
  args.key_stride = stride_of(key, last - 1);
  args.value_stride = stride_of(value, last - 1);
  args.queries = numel(query.sizes.slice(head_rank, last));
  args.positions = query.sizes[last - 1];
  args.depth = query.sizes[last];
  args.width = value.sizes[last];
  args.capacity = key.sizes[last - 1];
  args.elements = kernel.node.numel();
}

}  // namespace

bool has_attention_kernel(OperandTypes operands, bool is_software) {
  const Dims& keys = operands[Attention::kKey].sizes;
  const int64_t width = operands[Attention::kValue].sizes.back();
  const int64_t capacity = keys[keys.size() - 2];
  // Lavapipe's limit on loops counts those that it leaves rolled, too.
  const int64_t steps_in_tile = 200 + 3 * keys.back() + 2 * width;
  return operands[Attention::kQuery].dtype == DType::Float32 && width <= kAttentionKeys * kMostVectors &&
         ceil_div(capacity, kAttentionKeys) * steps_in_tile <= kMaxLoopSteps * (is_software ? 1 : 16) &&
         std::ranges::all_of(operands, [](const TensorType& x) { return numel(x.sizes) > 0; });
}

void compile(const Attention& attention, Kernel& kernel) {
  const bool has_mask = attention.mask != Attention::Hiding::None;
  DispatchBuilder<AttentionArguments> dispatch(kernel, kAttentionShader);
  describe_operands(dispatch, kernel, has_mask);
  AttentionArguments& args = dispatch.args;
  args.masking = static_cast<int32_t>(attention.mask);
  args.later_keys = static_cast<int32_t>(attention.later_keys);
  args.queries_are_last = attention.queries_are_last;
  args.zeroes_masked_rows = attention.zeroes_masked_rows;
  args.skips_hidden = attention.reads_cache != 0 || args.queries <= kFewQueries || args.positions == 1;

  const int64_t heads = args.elements / args.width / args.queries;
  const int64_t tiles = ceil_div(args.capacity, kAttentionKeys);
  const int64_t vectors = ceil_div(args.width, kAttentionKeys);
  const int64_t busy_groups = ceil_div(kernel.abilities.busy_invocations, kGroupSize);
  const int64_t most_parts = tiles > 2 ? std::min(tiles, kMostParts) : 1;
  const auto blocks_with = [&](int64_t rows) { return ceil_div(args.queries, rows * kQueryLines); };
  int64_t rows = vectors > 2 ? 2 : 4;
  while (rows > 1 && (args.queries <= rows / 2 * kQueryLines || heads * blocks_with(rows) * most_parts < busy_groups))
    rows /= 2;
  args.blocks = blocks_with(rows);
  args.parts = std::clamp<int64_t>(busy_groups / (heads * args.blocks), 1, most_parts);
  if (args.parts > 1) kernel.extra_elements = heads * args.queries * args.parts * (args.width + 2);

  DispatchBuilder<AttentionArguments> join(kernel, kAttentionJoinShader);
  join.args = args;
  const auto dtype_of = [&](int operand) { return static_cast<int32_t>(kernel.node.operands[operand].dtype); };
  const bool is_in_vectors = lies_in_vectors(kernel, Attention::kQuery) && lies_in_vectors(kernel, Attention::kKey) &&
                             lies_in_vectors(kernel, Attention::kValue);
  dispatch.finish({static_cast<int32_t>(rows), static_cast<int32_t>(vectors), dtype_of(Attention::kKey),
                   dtype_of(Attention::kValue), has_mask ? dtype_of(Attention::kMask) : -1, is_in_vectors},
                  heads * args.blocks * args.parts * kGroupSize,
                  ceil_div(tiles, args.parts) * rows * 4 * (args.depth + args.width));
  if (args.parts > 1) join.finish({}, args.elements, 16 * args.parts);
}

}  // namespace penlight::impl::vulkan
