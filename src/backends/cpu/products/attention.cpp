#include <algorithm>
#include <array>
#include <cmath>

#include "backends/cpu/compile.h"
#include "backends/cpu/products/attention_heads.h"
#include "backends/cpu/products/product.h"

namespace penlight::impl::cpu {
namespace {

using Hiding = Attention::Hiding;

// The queries that are computed together. Their scores are all that exists of the score matrix.
constexpr int64_t kBlockQueries = 48;
// So few would not repay packing the keys.
constexpr int64_t kFewQueries = 8;
// Keys are read so many at a time, which then stay in the first-level cache. It is a multiple of a panel's width.
constexpr int64_t kBlockKeys = 64;
// PyTorch's causal kernel multiplies whole blocks of so many values, even by weights of 0.
constexpr int64_t kPyTorchsBlock = 512;

// Some rows of float32.
struct Rows {
  const float* start;
  int64_t stride;
  int64_t step;  // Along a row.
};

class AttentionKernel : AttentionHeads {
 public:
  AttentionKernel(const AttentionHeads& shape, const Context& context) : AttentionHeads(shape), context_(context) {
    block_queries_ =
        std::min(round_up(ceil_div(queries, ceil_div(queries, kBlockQueries)), simd.floats.tile_rows), queries);
    blocks_ = ceil_div(queries, block_queries_);

    const int threads = context.threads();
    const int64_t columns = round_up(capacity, simd.floats.lanes);
    head_ = layout_.add<Head>(1, threads);
    ends_ = layout_.add<int64_t>(heads_share_mask() ? positions : 0);
    scaled_ = layout_.add<float>(block_queries_ * depth, threads);
    scores_ = layout_.add<float>(block_queries_ * columns, threads);
    fetched_ = layout_.add<float>(std::min(kBlockKeys, capacity) * std::max(depth, width), threads);
    keys_ = layout_.add<float>(columns * depth, threads);
    values_ = layout_.add<float>(capacity * round_up(width, simd.floats.lanes), threads);
  }

  uint64_t scratch_bytes() const { return layout_.bytes(); }

  void operator()(const KernelCall& call) const {
    const int64_t count = keys_in_use(call);
    for (int thread = 0; thread < context_.threads(); ++thread) head_.of(call, thread)->index = -1;
    int64_t filled = heads_share_mask() && attention.reads_cache != 0 ? 0 : count;
    for (int64_t query = 0; heads_share_mask() && query < positions; ++query) {
      ends_.of(call)[query] = visible_end(call, 0, query, count);
      filled = std::max(filled, ends_.of(call)[query]);
    }
    const int64_t cost = filled * (depth + width) * ceil_div(block_queries_, kFewQueries);
    context_.for_ranges(heads * blocks_, cost, [&](int64_t first, int64_t end, int thread) {
      for (int64_t block = first; block < end; ++block) {
        Head& head = *head_.of(call, thread);
        if (head.index != block / blocks_) head = {block / blocks_, 0, filled, -1};
        const int64_t query = block % blocks_ * block_queries_;
        run_block({call, thread, head, count}, {query, std::min(query + block_queries_, queries)});
      }
    });
  }

 private:
  // What a thread knows of the head that it last worked on.
  struct Head {
    int64_t index;
    int64_t packed_keys;
    int64_t checked_from;
    int64_t last_non_finite;
  };
  struct Run {
    const KernelCall& call;
    int thread;
    Head& head;
    int64_t count;
  };

  const Operand& key() const { return operands[Attention::kKey]; }
  const Operand& value() const { return operands[Attention::kValue]; }

  // Keys or values. Unless they are float32, and lie as `may_step` allows, there must be at most kBlockKeys.
  Rows fetch(const Run& run, int operand, Range keys, bool may_step) const {
    const auto& [node, parameter, dtype, view] = operands[operand];
    const int64_t stride = view.strides[view.rank() - 2];
    const int64_t length = view.sizes.back();
    const std::byte* from = key_row(run.call, operand, run.head.index, keys.first);
    if (dtype == DType::Float32 && (may_step || view.strides.back() == 1 || length == 1))
      return {reinterpret_cast<const float*>(from), stride, view.strides.back()};
    float* to = fetched_.of(run.call, run.thread);
    if (dtype == DType::Float32) {
      StridedCopy({keys.size(), length}, {stride, view.strides.back()}, {length, 1}, sizeof(float))
          .run(from, as_bytes(to));
    } else {
      const ElementLoop widen = simd.cast_loop(dtype, DType::Float32);
      const int64_t together = stride == length ? keys.size() : 1;
      for (int64_t i = 0; i < keys.size(); i += together)
        widen(from + i * stride * size_of(dtype), nullptr, nullptr, to + i * length, together * length);
    }
    return {to, length, 1};
  }

  static std::byte* as_bytes(float* floats) { return reinterpret_cast<std::byte*>(floats); }
  static const std::byte* as_bytes(const float* floats) { return reinterpret_cast<const std::byte*>(floats); }
  static Range block_at(int64_t first, int64_t end) { return {first, std::min(first + kBlockKeys, end)}; }

  // The keys from there on are hidden from the query.
  int64_t visible_end(const KernelCall& call, int64_t head, int64_t query, int64_t count) const {
    const int64_t end = std::max<int64_t>(causal_end(query, count), 1);
    return attention.mask == Hiding::None ? end : masked_end(query_row(call, Attention::kMask, head, query), end);
  }

  bool heads_share_mask() const {
    if (attention.mask == Hiding::None) return false;
    const View& mask = operands[Attention::kMask].view;
    for (int dim = 0; dim < mask.rank() - 2; ++dim) {
      if (mask.sizes[dim] > 1 && mask.strides[dim] != 0) return false;
    }
    return true;
  }

  // A NaN that is hidden still spreads in PyTorch.
  bool has_non_finite_from(const Run& run, int64_t first) const {
    Head& head = run.head;
    while (head.checked_from > first && head.last_non_finite < 0) {
      const Range keys{std::max(head.checked_from - kBlockKeys, first), head.checked_from};
      for (const int operand : {Attention::kKey, Attention::kValue}) {
        const Rows rows = fetch(run, operand, keys, false);
        const int64_t length = operands[operand].view.sizes.back();
        for (int64_t i = 0; i < keys.size(); ++i) {
          if (!std::isfinite(simd.floats.reduce_row(Reduction::Sum, rows.start + i * rows.stride, length)))
            head.last_non_finite = std::max(head.last_non_finite, keys.first + i);
        }
      }
      head.checked_from = keys.first;
    }
    return head.last_non_finite >= first;
  }

  void run_block(const Run& run, Range some) const {
    std::array<int64_t, kMaxGemmRows> ends{};
    const std::span own_ends(ends.data(), some.size());
    const bool are_known = heads_share_mask();
    for (int64_t i = 0, query = some.first; query < some.end; ++i, ++query)
      ends[i] =
          are_known ? ends_.of(run.call)[query % positions] : visible_end(run.call, run.head.index, query, run.count);
    if (has_non_finite_from(run, std::ranges::min(own_ends))) {
      for (int64_t i = 0; i < some.size(); ++i) {
        const int64_t read = round_up(std::max<int64_t>(causal_end(some.first + i, run.count), 1), kPyTorchsBlock);
        ends[i] = attention.later_keys == Hiding::Replaces ? std::min(run.count, read) : run.count;
      }
    }
    const int64_t end = std::ranges::max(own_ends);
    const int64_t stride = std::min(round_up(end, simd.floats.panel_columns), round_up(run.count, simd.floats.lanes));

    float* scaled = scaled_.of(run.call, run.thread);
    float* scores = scores_.of(run.call, run.thread);
    load_queries(run.call, run.head.index, some, scaled, depth);
    pack_up_to(run, std::min(round_up(end, kBlockKeys), run.count));
    multiply_rows({scaled, depth, 1}, some.size(), depth, keys_.of(run.call, run.thread), 0, stride, scores);
    std::array<float, kMaxGemmRows> sums{};
    for (int64_t i = 0; i < some.size(); ++i) {
      float* row = scores + i * stride;
      hide(run.call, run.head.index, some.first + i, run.count, {0, ends[i]}, row);
      sums[i] = simd.exponentiate(row, ends[i]).sum;
      std::fill(row + ends[i], row + end, 0.0F);
    }
    float* out = run.call.out<float>() + (run.head.index * queries + some.first) * width;
    multiply_rows({scores, stride, 1}, some.size(), end, values_.of(run.call, run.thread), capacity - end, width, out);
    for (int64_t i = 0; i < some.size(); ++i) {
      if (sums[i] != 0 || attention.zeroes_masked_rows == 0) simd.scale(out + i * width, width, 1 / sums[i]);
    }
  }

  // The keys become the columns of one matrix of panels, and the values the rows of another.
  void pack_up_to(const Run& run, int64_t end) const {
    const int64_t panel = simd.floats.panel_columns;
    const int64_t lanes = simd.floats.lanes;
    const bool are_floats = key().dtype == DType::Float32 && value().dtype == DType::Float32;
    for (int64_t& first = run.head.packed_keys; first < end;) {
      const Range keys = are_floats ? Range{first, end} : block_at(first, end);
      Rows rows = fetch(run, Attention::kKey, keys, true);
      float* to = keys_.of(run.call, run.thread) + first * depth;
      const int64_t whole = keys.size() / panel;
      const int64_t rest = keys.size() % panel;
      if (whole > 0) {
        StridedCopy({whole, depth, panel}, {panel * rows.stride, rows.step, rows.stride}, {depth * panel, panel, 1},
                    sizeof(float))
            .run(as_bytes(rows.start), as_bytes(to));
      }
      if (rest > 0)
        copy_padded({rows.start + whole * panel * rows.stride, rows.step, rows.stride}, depth, rest,
                    to + whole * panel * depth);

      rows = fetch(run, Attention::kValue, keys, true);
      for (int64_t column = 0; column < width; column += panel) {
        const int64_t length = std::min(panel, width - column);
        copy_padded({rows.start + column * rows.step, rows.stride, rows.step}, keys.size(), length,
                    values_.of(run.call, run.thread) + column * capacity + first * round_up(length, lanes));
      }
      first = keys.end;
    }
  }

  // Each row gets zeros up to a whole vector.
  void copy_padded(Rows from, int64_t count, int64_t length, float* to) const {
    const int64_t padded = round_up(length, simd.floats.lanes);
    if (padded > length) std::fill_n(to, count * padded, 0.0F);
    StridedCopy({count, length}, {from.stride, from.step}, {padded, 1}, sizeof(float))
        .run(as_bytes(from.start), as_bytes(to));
  }

  void multiply_rows(Rows rows, int64_t count, int64_t length, const float* panels, int64_t spare_rows, int64_t columns,
                     float* out) const {
    static constexpr std::array<int64_t, 1> kOneTap = {0};
    std::array<const float*, kMaxGemmRows> starts{};
    for (int64_t i = 0; i < count; ++i) starts[i] = rows.start + i * rows.stride;
    multiply<float>({{starts.data(), static_cast<size_t>(count)},
                     kOneTap,
                     length,
                     panels,
                     columns,
                     out,
                     columns,
                     {},
                     context_.slab_bytes(),
                     true,
                     0,
                     spare_rows},
                    simd);
  }

  const Context& context_;
  int64_t block_queries_;
  int64_t blocks_;
  ScratchLayout layout_;
  ScratchLayout::Part<Head> head_;
  ScratchLayout::Part<int64_t> ends_;
  ScratchLayout::Part<float> scaled_;
  ScratchLayout::Part<float> scores_;
  ScratchLayout::Part<float> fetched_;
  ScratchLayout::Part<float> keys_;
  ScratchLayout::Part<float> values_;
};

}  // namespace

Kernel compile(const Attention& attention, const Node& node, const Context& context) {
  const AttentionHeads shape(attention, node, context.simd);
  if (shape.queries <= kFewQueries || shape.positions == 1) return compile_attention_step(attention, node, context);
  const AttentionKernel kernel(shape, context);
  return {kernel, kernel.scratch_bytes(), node.operands.size() * sizeof(Operand)};
}

}  // namespace penlight::impl::cpu
