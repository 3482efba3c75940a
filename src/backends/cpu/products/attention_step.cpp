// A decoder's step has too few queries to repay packing the keys, and too few heads to occupy the threads. So each
// chunk of a head's keys gets a softmax of its own, and those are joined afterwards.

#include <algorithm>
#include <cmath>

#include "backends/cpu/compile.h"
#include "backends/cpu/products/attention_heads.h"

namespace penlight::impl::cpu {
namespace {

class AttentionStep : AttentionHeads {
 public:
  AttentionStep(const Attention& primitive, const Node& node, const Context& context)
      : AttentionHeads(primitive, node, context.simd),
        context_(context),
        padded_depth_(round_up(depth, simd.floats.lanes)),
        padded_width_(round_up(width, simd.floats.lanes)),
        // Tasks follow one another as their keys do in memory.
        goes_by_chunk_(row_stride(Attention::kKey) > depth && column_step(Attention::kKey) == 1) {
    const int64_t parts = heads * ceil_div(capacity, kChunkKeys) * queries;
    const int64_t keys = std::min(kChunkKeys, capacity);
    queries_ = layout_.add<float>(kChunkQueries * padded_depth_, context.threads());
    scores_ = layout_.add<float>(kChunkQueries * kChunkKeys, context.threads());
    keys_ = layout_.add<float>(lies_as_wanted(Attention::kKey) ? 0 : keys * padded_depth_, context.threads());
    values_ = layout_.add<float>(lies_as_wanted(Attention::kValue) ? 0 : keys * padded_width_, context.threads());
    softmaxes_ = layout_.add<PartialSoftmax>(parts);
    results_ = layout_.add<float>(parts * padded_width_);
  }

  uint64_t scratch_bytes() const { return layout_.bytes(); }

  void operator()(const KernelCall& call) const {
    const int64_t count = keys_in_use(call);
    const Run run{call, count, end_of_visible(call, count)};
    const int64_t cost = std::min(run.end, kChunkKeys) * (depth + width) * ceil_div(queries, kChunkQueries);
    context_.for_ranges(heads * run.chunks(), cost, [&](int64_t first, int64_t end, int thread) {
      for (int64_t task = first; task < end; ++task) run_task(run, task, thread);
    });
    context_.for_ranges(heads * queries, run.chunks() * width, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t i = first; i < end; ++i) join(run, i / queries, i % queries);
    });
  }

 private:
  struct Run {
    const KernelCall& call;
    int64_t count;
    int64_t end;  // No query sees a key from there on.

    int64_t chunks() const { return ceil_div(end, kChunkKeys); }
  };
  struct Task {
    int64_t head;
    int64_t chunk;
  };

  int64_t row_stride(int operand) const { return operands[operand].view.strides[operands[operand].view.rank() - 2]; }
  int64_t column_step(int operand) const { return operands[operand].view.strides.back(); }
  bool lies_as_wanted(int operand) const {
    return operands[operand].dtype != DType::BFloat16 && column_step(operand) == 1 &&
           operands[operand].view.sizes.back() % simd.floats.lanes == 0;
  }

  // A NaN that is hidden still spreads in PyTorch. A few hidden keys are read for that, but not all of a cache's spare
  // room.
  int64_t end_of_visible(const KernelCall& call, int64_t count) const {
    constexpr int64_t kFewKeys = 64;
    const int64_t causal = std::max<int64_t>(causal_end(positions - 1, count), 1);
    int64_t end = attention.mask == Attention::Hiding::None ? causal : 1;
    const std::byte* previous = nullptr;
    for (int64_t i = 0; i < heads * queries && end < causal; ++i) {
      const std::byte* mask = query_row(call, Attention::kMask, 0, i);
      if (mask != std::exchange(previous, mask)) end = std::max(end, masked_end(mask, causal));
    }
    return count - end <= kFewKeys ? count : end;
  }

  Task task_at(const Run& run, int64_t index) const {
    return goes_by_chunk_ ? Task{index % heads, index / heads} : Task{index / run.chunks(), index % run.chunks()};
  }
  int64_t part_of(const Run& run, Task task, int64_t query) const {
    return (task.head * run.chunks() + task.chunk) * queries + query;
  }

  CachedRows rows_of(const Run& run, int operand, Task task, int64_t count, float* room) const {
    const DType dtype = operands[operand].dtype;
    const auto size = static_cast<int64_t>(size_of(dtype));
    const int64_t length = operands[operand].view.sizes.back();
    const std::byte* from = key_row(run.call, operand, task.head, task.chunk * kChunkKeys);
    if (lies_as_wanted(operand)) return {from, dtype, row_stride(operand) * size, count, length};
    const int64_t padded = round_up(length, simd.floats.lanes);
    if (padded > length) std::fill_n(room, count * padded, 0.0F);
    auto* to = reinterpret_cast<std::byte*>(room);
    if (dtype == DType::Float32) {
      StridedCopy({count, length}, {row_stride(operand), column_step(operand)}, {padded, 1}, sizeof(float))
          .run(from, to);
    } else {
      const ElementLoop widen = simd.cast_loop(dtype, DType::Float32);
      for (int64_t i = 0; i < count; ++i)
        widen(from + i * row_stride(operand) * size, nullptr, nullptr, room + i * padded, length);
    }
    return {to, DType::Float32, padded * int64_t{sizeof(float)}, count, padded};
  }

  void run_task(const Run& run, int64_t index, int thread) const {
    const Task task = task_at(run, index);
    const Range range{task.chunk * kChunkKeys, std::min((task.chunk + 1) * kChunkKeys, run.end)};
    CachedRows keys = rows_of(run, Attention::kKey, task, range.size(), keys_.of(run.call, thread));
    CachedRows values = rows_of(run, Attention::kValue, task, range.size(), values_.of(run.call, thread));
    if (lies_as_wanted(Attention::kKey) && keys.stride == values.stride) {
      keys.ahead = values.start;
      const Task next = task_at(run, index + 1);
      if (index + 1 < heads * run.chunks())
        values.ahead = key_row(run.call, Attention::kKey, next.head, next.chunk * kChunkKeys);
    }
    float* scaled = queries_.of(run.call, thread);
    float* scores = scores_.of(run.call, thread);
    for (int64_t first = 0; first < queries; first += kChunkQueries, keys.ahead = values.ahead = nullptr) {
      const Range some{first, std::min(first + kChunkQueries, queries)};
      const int64_t part = part_of(run, task, first);
      load_queries(run.call, task.head, some, scaled, padded_depth_);
      simd.score_keys(keys, scaled, some.size(), scores);
      for (int64_t i = 0; i < some.size(); ++i) {
        hide(run.call, task.head, first + i, run.count, range, scores + i * kChunkKeys);
        softmaxes_.of(run.call)[part + i] = simd.exponentiate(scores + i * kChunkKeys, range.size());
      }
      simd.weigh_values(values, scores, some.size(), results_.of(run.call) + part * padded_width_);
    }
  }

  void join(const Run& run, int64_t head, int64_t query) const {
    const auto part = [&](int64_t chunk) { return part_of(run, {head, chunk}, query); };
    PartialSoftmax* softmaxes = softmaxes_.of(run.call);
    float largest = kNever;
    for (int64_t chunk = 0; chunk < run.chunks(); ++chunk) largest = std::max(largest, softmaxes[part(chunk)].largest);
    const ElementLoop add = simd.float_loop(ElementOp::Add);
    float* out = run.call.out<float>() + (head * queries + query) * width;
    std::fill_n(out, width, 0.0F);
    float sum = 0;
    for (int64_t chunk = 0; chunk < run.chunks(); ++chunk) {
      const PartialSoftmax& softmax = softmaxes[part(chunk)];
      const float factor = softmax.largest == largest ? 1 : std::exp(softmax.largest - largest);
      float* result = results_.of(run.call) + part(chunk) * padded_width_;
      sum += softmax.sum * factor;
      if (factor != 1) simd.scale(result, width, factor);
      add(out, result, nullptr, out, width);
    }
    if (sum != 0 || attention.zeroes_masked_rows == 0) simd.scale(out, width, 1 / sum);
  }

  const Context& context_;
  int64_t padded_depth_;
  int64_t padded_width_;
  bool goes_by_chunk_;
  ScratchLayout layout_;
  ScratchLayout::Part<float> queries_;
  ScratchLayout::Part<float> scores_;
  ScratchLayout::Part<float> keys_;
  ScratchLayout::Part<float> values_;
  ScratchLayout::Part<PartialSoftmax> softmaxes_;
  ScratchLayout::Part<float> results_;
};

}  // namespace

Kernel compile_attention_step(const Attention& attention, const Node& node, const Context& context) {
  const AttentionStep kernel(attention, node, context);
  return {kernel, kernel.scratch_bytes(), node.operands.size() * sizeof(Operand)};
}

}  // namespace penlight::impl::cpu
