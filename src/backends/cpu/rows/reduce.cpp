#include <algorithm>
#include <cmath>

#include "backends/cpu/compile.h"

namespace penlight::impl::cpu {
namespace {

// An operand's dimensions, as those that are kept and those that are reduced.
struct Split {
  Split(const Reduce& reduce, const View& view) {
    const int64_t first = view.rank() - reduce.axes;
    kept = coalesced({view.sizes.slice(0, first), view.strides.slice(0, first)});
    reduced = {view.sizes.slice(first, view.rank()), view.strides.slice(first, view.rank())};
    reduced = coalesced(reduced.permuted(reduced.memory_order()));
  }

  // Each result comes from one run of memory.
  bool is_along_rows() const { return reduced.is_contiguous(); }
  // Neighbouring results come from neighbouring elements, as for the mean of a channels-last picture.
  bool is_across_rows() const { return kept.sizes.back() > 1 && kept.strides.back() == 1 && reduced.rank() <= 2; }

  View kept;
  View reduced;
};

template <class T>
T combine(Reduction reduction, T a, T b) {
  if (reduction == Reduction::Max) return a >= b || std::isnan(a) ? a : b;
  if (reduction == Reduction::Min) return a <= b || std::isnan(a) ? a : b;
  // Unsigned, so that integers wrap around.
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto x = static_cast<Wrapping>(a);
  const auto y = static_cast<Wrapping>(b);
  return static_cast<T>(reduction == Reduction::Sum ? x + y : x * y);
}

int64_t reduce_integers(Reduction reduction, const int64_t* row, int64_t count) {
  if (count == 0) return reduction == Reduction::Product ? 1 : 0;
  const auto fold = [&](auto step) {
    // Two at a time, so that each need not wait for the one before.
    int64_t result = row[0];
    int64_t i = 1;
    for (; i + 2 <= count; i += 2) result = step(result, step(row[i], row[i + 1]));
    return i < count ? step(result, row[i]) : result;
  };
  if (reduction == Reduction::Max) return fold([](int64_t a, int64_t b) { return std::max(a, b); });
  if (reduction == Reduction::Min) return fold([](int64_t a, int64_t b) { return std::min(a, b); });
  if (reduction == Reduction::Sum) return fold([](int64_t a, int64_t b) { return combine(Reduction::Sum, a, b); });
  return fold([](int64_t a, int64_t b) { return combine(Reduction::Product, a, b); });
}

template <class T>
Kernel along_rows(Reduction reduction, const Split& split, T (*reduce_row)(Reduction, const T*, int64_t),
                  const Context& context) {
  return {[=, &context, kept = split.kept, length = split.reduced.numel()](const KernelCall& call) {
    context.for_ranges(kept.numel(), length + 1, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t i = first; i < end; ++i) {
        const int64_t offset = length > 0 ? offset_at(kept.sizes, kept.strides, i) : 0;
        call.out<T>()[i] = reduce_row(reduction, call.in<T>(0) + offset, length);
      }
    });
  }};
}

// Many rows are reduced in parts that fit the cache, and that threads can share. The parts depend on the shape alone.
template <class T>
Kernel across_rows_in_parts(Reduction reduction, const Split& split, int64_t part_rows, const Context& context) {
  const int64_t width = split.kept.sizes.back();
  const int64_t rows = split.reduced.sizes[0];
  const int64_t stride = split.reduced.strides[0];
  const int64_t parts = ceil_div(rows, part_rows);
  ScratchLayout scratch;
  const auto partial = scratch.add<T>(parts * width);
  return {[=, &context, kept = split.kept](const KernelCall& call) {
            const auto reduce_rows = context.simd.of<T>().reduce_rows;
            for (int64_t at = 0; at < kept.numel(); at += width) {
              const T* start = call.in<T>(0) + offset_at(kept.sizes, kept.strides, at);
              context.for_ranges(parts, part_rows * width, [&](int64_t first, int64_t end, int /*thread*/) {
                for (int64_t part = first; part < end; ++part) {
                  const int64_t row = part * part_rows;
                  reduce_rows(reduction, {start + row * stride, 1, 0, std::min(part_rows, rows - row), stride, width},
                              1, partial.of(call) + part * width);
                }
              });
              reduce_rows(reduction, {partial.of(call), 1, 0, parts, width, width}, 1, call.out<T>() + at);
            }
          },
          scratch.bytes()};
}

template <class T>
Kernel across_rows(Reduction reduction, const Split& split, const Context& context) {
  const View& reduced = split.reduced;
  const int64_t width = split.kept.sizes.back();
  constexpr int64_t kPartSize = 8192;
  const int64_t part_rows = std::max<int64_t>(kPartSize / width, 32);
  if (reduced.rank() == 1 && reduced.sizes[0] > 4 * part_rows)
    return across_rows_in_parts<T>(reduction, split, part_rows, context);
  const RowGrid<T> grid{nullptr,
                        reduced.rank() == 2 ? reduced.sizes[0] : 1,
                        reduced.strides[0],
                        reduced.sizes.back(),
                        reduced.strides.back(),
                        width};
  return {[=, &context, kept = split.kept, cost = reduced.numel() * width](const KernelCall& call) {
    context.for_ranges(kept.numel() / width, cost, [&](int64_t first, int64_t end, int /*thread*/) {
      RowGrid<T> placed = grid;
      for (int64_t i = first * width; i < end * width; i += width) {
        placed.start = call.in<T>(0) + offset_at(kept.sizes, kept.strides, i);
        context.simd.of<T>().reduce_rows(reduction, placed, 1, call.out<T>() + i);
      }
    });
  }};
}

template <class T>
void scan_row(Reduction reduction, const T* row, int64_t count, T* out) {
  // As in PyTorch, a float32 scan keeps its running value in double.
  using Running = std::conditional_t<std::is_integral_v<T>, T, double>;
  Running running = row[0];
  out[0] = row[0];
  for (int64_t i = 1; i < count; ++i) {
    running = combine<Running>(reduction, running, row[i]);
    out[i] = static_cast<T>(running);
  }
}

}  // namespace

bool reduces_in_place(const Reduce& reduce, const Operand& operand) {
  const Split split(reduce, operand.view);
  return split.is_along_rows() || (operand.dtype != DType::Int64 && split.is_across_rows());
}

Kernel compile(const Reduce& reduce, const Node& node, const Context& context) {
  const Split split(reduce, node.operands[0].view);
  if (node.type.dtype == DType::Int64) return along_rows(reduce.reduction, split, reduce_integers, context);
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) {
    return split.is_along_rows() ? along_rows(reduce.reduction, split, context.simd.of<T>().reduce_row, context)
                                 : across_rows<T>(reduce.reduction, split, context);
  });
}

Kernel compile(const Scan& scan, const Node& node, const Context& context) {
  return with_number_type(node.type.dtype, [&]<class T>(T /*tag*/) {
    return Kernel{[scan, &context, length = node.type.sizes.back(), count = node.numel()](const KernelCall& call) {
      context.for_ranges(count / length, 4 * length, [&](int64_t first, int64_t end, int /*thread*/) {
        for (int64_t at = first * length; at < end * length; at += length)
          scan_row(scan.reduction, call.in<T>(0) + at, length, call.out<T>() + at);
      });
    }};
  });
}

}  // namespace penlight::impl::cpu
