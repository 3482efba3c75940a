#include "backends/cpu/compile.h"
#include "backends/cpu/convolution/image.h"
#include "core/charge.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// What one result pixel pools along one dimension.
struct Span {
  int64_t position;
  int64_t count;
  int64_t step;
  int64_t divisor;
};
using Spans = std::array<std::vector<Span>, 2>;

// A unit is a row of the result's pixels.
template <class T>
class Pooling final : public Stage {
 public:
  Pooling(Spans spans, bool maximum, const Node& node, const Context& context)
      : simd_(context.simd),
        flip_(node.type.dtype == DType::Int8 ? 0x80 : 0),
        spans_(std::move(spans)),
        reduction_(maximum ? Reduction::Max : Reduction::Sum),
        input_(node.operands[0].view.sizes),
        output_(node.type.sizes) {
    units = output_.batch * output_.height;
    unit_size = output_.row_size();
    unit_cost = input_.row_size() * (spans_[0][0].count + 1);
    table_bytes = (spans_[0].size() + spans_[1].size()) * sizeof(Span);
  }

  Range reads(Range some) const override {
    const Span& last = spans_[0][(some.end - 1) % output_.height];
    return {top_of(some.first), top_of(some.end - 1) + last.count * input_.row_size()};
  }

  void run(const StageCall& call) const override {
    const int64_t channels = input_.channels;
    T* out = call.out<T>();
    for (int64_t row = call.units.first; row < call.units.end; ++row) {
      const Span& down = spans_[0][row % output_.height];
      const T* top = call.in<T>(top_of(row));
      for (const Span& across : spans_[1]) {
        const RowGrid<T> grid{top + across.position * channels, down.count, down.step * input_.row_size(), across.count,
                              across.step * channels,           channels};
        if constexpr (std::is_same_v<T, uint8_t>) {
          simd_.largest_bytes(grid, flip_, out);
        } else {
          simd_.of<T>().reduce_rows(reduction_, grid, static_cast<T>(down.divisor * across.divisor), out);
        }
        out += channels;
      }
    }
  }

 private:
  int64_t top_of(int64_t row) const {
    return input_.offset(row / output_.height, spans_[0][row % output_.height].position, 0);
  }

  const Simd& simd_;
  uint8_t flip_;
  Spans spans_;
  Reduction reduction_;
  Image input_;
  Image output_;
};

Spans spans_with_room(const Node& node) {
  require_room((node.type.sizes[2] + node.type.sizes[3]) * sizeof(Span));
  Spans spans;
  for (int dim = 0; dim < 2; ++dim) spans[dim].reserve(node.type.sizes[2 + dim]);
  return spans;
}

StagePointer pooling_stage(Spans spans, bool maximum, const Node& node, int streamed, const Context& context) {
  // With gaps, or with windows that see only padding, the rows that are read would not advance evenly.
  const auto is_uneven = [](const Span& span) { return span.step != 1 || span.count == 0; };
  if (streamed == 0 && std::ranges::any_of(spans[0], is_uneven)) return nullptr;
  if constexpr (is_selected("bytes")) {
    if (size_of(node.type.dtype) == 1)
      return std::make_shared<Pooling<uint8_t>>(std::move(spans), maximum, node, context);
  }
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) -> StagePointer {
    return std::make_shared<Pooling<T>>(std::move(spans), maximum, node, context);
  });
}

}  // namespace

StagePointer stage_of(const Pool& pool, const Node& node, int streamed, const Context& context) {
  Spans spans = spans_with_room(node);
  for (int dim = 0; dim < 2; ++dim) {
    const Window& window = pool.window[dim];
    const int64_t size = node.operands[0].view.sizes[2 + dim];
    const Window over_padding{window.stride, window.dilation};
    for (int64_t i = 0; i < node.type.sizes[2 + dim]; ++i) {
      const Taps taps = taps_inside(window, pool.kernel[dim], i, size);
      const Taps counted =
          pool.kind == Pool::Kind::AverageWithPadding
              ? taps_inside(over_padding, pool.kernel[dim], i, window.pad_before + size + window.pad_after)
              : taps;
      spans[dim].push_back({taps.position, taps.count, window.dilation, counted.count});
    }
  }
  return pooling_stage(std::move(spans), pool.kind == Pool::Kind::Max, node, streamed, context);
}

StagePointer stage_of(const AdaptivePool& pool, const Node& node, int streamed, const Context& context) {
  Spans spans = spans_with_room(node);
  for (int dim = 0; dim < 2; ++dim) {
    const int64_t size = node.operands[0].view.sizes[2 + dim];
    const int64_t parts = pool.output[dim];
    numel({size, parts});  // Throws if the products below could overflow.
    for (int64_t i = 0; i < parts; ++i) {
      const int64_t start = i * size / parts;
      const int64_t count = ceil_div((i + 1) * size, parts) - start;
      spans[dim].push_back({start, count, 1, count});
    }
  }
  return pooling_stage(std::move(spans), pool.maximum != 0, node, streamed, context);
}

}  // namespace penlight::impl::cpu
