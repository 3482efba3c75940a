#include <algorithm>
#include <cstring>
#include <tuple>

#include "backends/cpu/compile.h"
#include "backends/cpu/movement/row_sum.h"

namespace penlight::impl::cpu {
namespace {

// Moves the runs of `inner` elements in a line of `size` to their places among `count`.
class LineMover {
 public:
  LineMover(const int64_t* positions, int64_t size, int64_t count, int64_t inner)
      : positions_(positions), size_(size), count_(count), inner_(inner) {
    // Between its borders, padding is a plain copy, and a flip is one backwards.
    const int64_t middle = count / 2;
    is_reversed_ = inner == 1 && middle > 0 && positions[middle] < positions[middle - 1];
    const auto follows = [&](int64_t i) {
      return positions[i] == positions[i - 1] + (is_reversed_ ? -1 : 1) &&
             std::max(positions[i], positions[i - 1]) < size;
    };
    Range run{middle, middle + 1};
    while (run.first > 0 && follows(run.first)) --run.first;
    while (run.end < count && follows(run.end)) ++run.end;
    if (run.size() > 1) copied_ = run;
  }

  void move(const float* x, float* out) const {
    move_each(x, {0, copied_.first}, out);
    const float* start = x + positions_[copied_.first] * inner_;
    if (is_reversed_ && copied_.size() > 0) {
      copy_backwards(start, copied_.size(), out + copied_.first);
    } else {
      std::copy_n(start, copied_.size() * inner_, out + copied_.first * inner_);
    }
    move_each(x, {copied_.end, count_}, out);
  }

  void move_each(const float* x, Range places, float* out) const {
    const int64_t* positions = positions_;  // In locals, which the stores can't change.
    const int64_t size = size_;
    const int64_t inner = inner_;
    for (int64_t i = places.first; inner == 1 && i < places.end; ++i)
      out[i] = positions[i] < size ? x[positions[i]] : 0;
    for (int64_t i = places.first; inner > 1 && i < places.end; ++i) {
      if (positions[i] < size) {
        std::copy_n(x + positions[i] * inner, inner, out + i * inner);
      } else {
        std::fill_n(out + i * inner, inner, 0.0F);
      }
    }
  }

 private:
  static void copy_backwards(const float* from, int64_t count, float* to) {
    using Four = float __attribute__((vector_size(16), aligned(4)));
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
      Four four;
      std::memcpy(&four, from - i - 3, sizeof(four));
      four = __builtin_shufflevector(four, four, 3, 2, 1, 0);
      std::memcpy(to + i, &four, sizeof(four));
    }
    for (; i < count; ++i) to[i] = from[-i];
  }

  const int64_t* positions_;
  int64_t size_;
  int64_t count_;
  int64_t inner_;
  bool is_reversed_;
  Range copied_;
};

class Resampler {
 public:
  Resampler(const Resample& resample, const Node& node, const Context& context)
      : context_(context),
        size_(node.operands[0].view.sizes[resample.axis]),
        taps_(node.operands[1].view.sizes[0]),
        count_(node.operands[1].view.sizes[1]),
        has_weights_(node.operands.size() > 2) {
    std::tie(outer_, inner_) = sizes_around_axis(node);
  }

  void operator()(const KernelCall& call) const {
    const auto* x = call.in<float>(0);
    auto* out = call.out<float>();
    if (has_weights_ && inner_ == 1) {
      return context_.for_ranges(outer_, 4 * taps_ * count_, [&](int64_t first, int64_t end, int /*thread*/) {
        for (int64_t i = first; i < end; ++i) blend_line(call, x + i * size_, out + i * count_);
      });
    }
    const LineMover mover(call.in<int64_t>(1), size_, has_weights_ ? 1 : count_, inner_);
    context_.for_ranges(outer_ * count_, taps_ * inner_, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t line = first / count_; line * count_ < end; ++line) {
        const Range places{std::max<int64_t>(first - line * count_, 0), std::min(end - line * count_, count_)};
        const float* from = x + line * size_ * inner_;
        float* to = out + line * count_ * inner_;
        if (has_weights_) {
          blend_runs(call, places, from, to);
        } else if (places.size() == count_) {
          mover.move(from, to);
        } else {
          mover.move_each(from, places, to);
        }
      }
    });
  }

 private:
  void blend_line(const KernelCall& call, const float* x, float* out) const {
    const auto* positions = call.in<int64_t>(1);
    const auto* weights = call.in<float>(2);
    const int64_t size = size_;
    const int64_t count = count_;
    const auto term = [&](int64_t i) { return (positions[i] < size ? x[positions[i]] : 0.0F) * weights[i]; };
    if (taps_ == 1) {
      for (int64_t i = 0; i < count; ++i) out[i] = term(i);
      return;
    }
    for (int64_t i = 0; i < count; ++i) out[i] = term(i) + term(count + i);
    for (int64_t tap = 2; tap < taps_; ++tap) {
      for (int64_t i = 0; i < count; ++i) out[i] += term(tap * count + i);
    }
  }

  void blend_runs(const KernelCall& call, Range places, const float* x, float* out) const {
    const auto* positions = call.in<int64_t>(1);
    const auto* weights = call.in<float>(2);
    for (int64_t place = places.first; place < places.end; ++place) {
      RowSum sum(context_.simd, inner_, out + place * inner_);
      for (int64_t at = place; at < taps_ * count_; at += count_) {
        if (positions[at] < size_) sum.add(x + positions[at] * inner_, weights[at]);
      }
      sum.finish();
    }
  }

  const Context& context_;
  int64_t size_;
  int64_t taps_;
  int64_t count_;
  bool has_weights_;
  int64_t outer_ = 0;
  int64_t inner_ = 0;
};

// Each line of the result is one of the operand's, whose own runs are moved.
Kernel move_along_two_axes(const Resample& resample, const Node& node, const Context& context) {
  const View& source = node.operands[0].view;
  const int64_t lines = node.type.sizes[resample.axis];
  const int64_t line_size = node.strides[resample.axis];
  return {[=, &context, all_lines = node.numel() / line_size, size = source.sizes[resample.axis],
           stride = source.strides[resample.axis], inner_size = source.sizes[resample.inner_axis],
           inner = node.strides[resample.inner_axis]](const KernelCall& call) {
    const LineMover mover(call.in<int64_t>(2), inner_size, line_size / inner, inner);
    context.for_ranges(all_lines, line_size, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t i = first, plane = first / lines, line = first % lines; i < end; ++i) {
        const int64_t position = call.in<int64_t>(1)[line];
        float* out = call.out<float>() + i * line_size;
        if (position < size) {
          mover.move(call.in<float>(0) + (plane * size + position) * stride, out);
        } else {
          std::fill_n(out, line_size, 0.0F);
        }
        if (++line < lines) continue;
        line = 0;
        ++plane;
      }
    });
  }};
}

}  // namespace

Kernel compile(const Resample& resample, const Node& node, const Context& context) {
  return resample.inner_axis >= 0 ? move_along_two_axes(resample, node, context)
                                  : Kernel{Resampler(resample, node, context)};
}

}  // namespace penlight::impl::cpu
