#include <algorithm>
#include <tuple>

#include "backends/cpu/compile.h"

namespace penlight::impl::cpu {
namespace {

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
    Tables tables{call.in<int64_t>(1), has_weights_ ? call.in<float>(2) : nullptr};
    if (inner_ == 1 && !has_weights_) tables.copied = run_through_middle(tables.positions);
    const auto* x = call.in<float>(0);
    auto* out = call.out<float>();
    if (inner_ == 1) {
      return context_.for_ranges(outer_, 4 * taps_ * count_, [&](int64_t first, int64_t end, int /*thread*/) {
        for (int64_t i = first; i < end; ++i) resample_line(tables, x + i * size_, out + i * count_);
      });
    }
    context_.for_ranges(outer_ * count_, taps_ * inner_, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t i = first, line = first / count_, place = first % count_; i < end; ++i) {
        blend_runs(tables, place, x + line * size_ * inner_, out + i * inner_);
        if (++place < count_) continue;
        place = 0;
        ++line;
      }
    });
  }

 private:
  struct Tables {
    const int64_t* positions;
    const float* weights;
    Range copied = {0, 0};
  };

  // Between its borders, padding is a plain copy.
  Range run_through_middle(const int64_t* positions) const {
    const auto follows = [&](int64_t i) { return positions[i] == positions[i - 1] + 1 && positions[i] < size_; };
    Range run{count_ / 2, count_ / 2 + 1};
    while (run.first > 0 && follows(run.first)) --run.first;
    while (run.end < count_ && follows(run.end)) ++run.end;
    return run.size() > 1 ? run : Range{0, 0};
  }

  void resample_line(Tables tables, const float* x, float* out) const {
    const int64_t size = size_;
    const int64_t count = count_;
    const auto at = [&](int64_t i) { return tables.positions[i] < size ? x[tables.positions[i]] : 0.0F; };
    if (!has_weights_) {
      const auto [first, end] = tables.copied;
      for (int64_t i = 0; i < first; ++i) out[i] = at(i);
      std::copy_n(x + tables.positions[first], end - first, out + first);
      for (int64_t i = end; i < count; ++i) out[i] = at(i);
      return;
    }
    const auto term = [&](int64_t i) { return at(i) * tables.weights[i]; };
    if (taps_ == 1) {
      for (int64_t i = 0; i < count; ++i) out[i] = term(i);
      return;
    }
    for (int64_t i = 0; i < count; ++i) out[i] = term(i) + term(count + i);
    for (int64_t tap = 2; tap < taps_; ++tap) {
      for (int64_t i = 0; i < count; ++i) out[i] += term(tap * count + i);
    }
  }

  void blend_runs(Tables tables, int64_t place, const float* x, float* out) const {
    bool is_first = true;
    for (int64_t at = place; at < taps_ * count_; at += count_) {
      if (tables.positions[at] >= size_) continue;
      const float* run = x + tables.positions[at] * inner_;
      if (has_weights_) {
        context_.simd.add_weighted(run, tables.weights[at], inner_, is_first, out);
      } else {
        std::copy_n(run, inner_, out);
      }
      is_first = false;
    }
    if (is_first) std::fill_n(out, inner_, 0.0F);
  }

  const Context& context_;
  int64_t size_;
  int64_t taps_;
  int64_t count_;
  bool has_weights_;
  int64_t outer_ = 0;
  int64_t inner_ = 0;
};

}  // namespace

Kernel compile(const Resample& resample, const Node& node, const Context& context) {
  return {Resampler(resample, node, context)};
}

}  // namespace penlight::impl::cpu
