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
  int64_t result = row[0];
  for (int64_t i = 1; i < count; ++i) result = combine(reduction, result, row[i]);
  return result;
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

template <class T>
Kernel across_rows(Reduction reduction, const Split& split, const Context& context) {
  const View& reduced = split.reduced;
  const int64_t width = split.kept.sizes.back();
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

// Runs `body(row, length, out)` on each row of a contiguous operand whose result has its shape.
template <class T, class Body>
Kernel for_each_row(const Node& node, const Context& context, Body body) {
  return {[=, &context, length = node.type.sizes.back(), count = node.numel()](const KernelCall& call) {
    context.for_ranges(count / length, 4 * length, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t at = first * length; at < end * length; at += length)
        body(call.in<T>(0) + at, length, call.out<T>() + at);
    });
  }};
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
    return for_each_row<T>(
        node, context, [scan](const T* row, int64_t length, T* out) { scan_row(scan.reduction, row, length, out); });
  });
}

Kernel compile(const Softmax& softmax, const Node& node, const Context& context) {
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) {
    return for_each_row<T>(node, context, [softmax, &context](const T* row, int64_t length, T* out) {
      context.simd.of<T>().softmax(row, length, softmax.logarithm != 0, out);
    });
  });
}

Kernel compile(const Normalize& normalize, const Node& node, const Context& context) {
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) {
    return for_each_row<T>(node, context, [normalize, &context](const T* row, int64_t length, T* out) {
      context.simd.of<T>().normalize(row, length, static_cast<T>(normalize.epsilon), out);
    });
  });
}

}  // namespace penlight::impl::cpu
