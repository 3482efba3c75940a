#include "backends/cpu/compile.h"
#include "backends/cpu/image.h"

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

template <class T>
Kernel compile_spans(Spans spans, Reduction reduction, const Node& node, const Context& context) {
  const Image input(node.operands[0].view.sizes);
  const Image output(node.type.sizes);
  const size_t table_bytes = (spans[0].size() + spans[1].size()) * sizeof(Span);
  return {[=, &context, spans = std::move(spans)](const KernelCall& call) {
            const auto pool_rows = [&](int64_t first, int64_t end, int /*thread*/) {
              T* out = call.out<T>() + first * output.row_size();
              for (int64_t row = first; row < end; ++row) {
                const Span& down = spans[0][row % output.height];
                const T* top = call.in<T>(0) + input.offset(row / output.height, down.position, 0);
                for (const Span& across : spans[1]) {
                  const RowGrid<T> grid{top + across.position * input.channels, down.count,
                                        down.step * input.row_size(),           across.count,
                                        across.step * input.channels,           input.channels};
                  context.simd.of<T>().reduce_rows(reduction, grid, static_cast<T>(down.divisor * across.divisor), out);
                  out += input.channels;
                }
              }
            };
            context.for_ranges(output.batch * output.height, input.row_size() * (spans[0][0].count + 1), pool_rows);
          },
          0, table_bytes};
}

Kernel compile_pooling(Spans spans, bool maximum, const Node& node, const Context& context) {
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) {
    return compile_spans<T>(std::move(spans), maximum ? Reduction::Max : Reduction::Sum, node, context);
  });
}

}  // namespace

Kernel compile(const Pool& pool, const Node& node, const Context& context) {
  Spans spans;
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
  return compile_pooling(std::move(spans), pool.kind == Pool::Kind::Max, node, context);
}

Kernel compile(const AdaptivePool& pool, const Node& node, const Context& context) {
  Spans spans;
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
  return compile_pooling(std::move(spans), pool.maximum != 0, node, context);
}

}  // namespace penlight::impl::cpu
