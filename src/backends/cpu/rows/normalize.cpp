#include <algorithm>
#include <limits>

#include "backends/cpu/compile.h"
#include "core/selection.h"

namespace penlight::impl::cpu {
namespace {

// Runs `body(row, length, out)` on each row of a contiguous operand whose result has its shape.
template <class T, class Body>
class EachRow final : public Stage {
 public:
  EachRow(const Node& node, Body body) : body_(body) {
    unit_size = node.type.sizes.back();
    units = node.numel() / unit_size;
    unit_cost = 4 * unit_size;
    works_in_place = true;
  }

  void run(const StageCall& call) const override {
    const T* rows = call.in<T>(call.units.first * unit_size);
    for (int64_t at = 0; at < call.units.size() * unit_size; at += unit_size)
      body_(rows + at, unit_size, call.out<T>() + at);
  }

 private:
  Body body_;
};

template <class Body>
StagePointer each_row(const Node& node, Body body) {
  if (works_across_rows(node)) return nullptr;
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) -> StagePointer {
    return std::make_shared<EachRow<T, Body>>(node, body);
  });
}

// The operand and the result are dense in one order, in which the rows are columns. Runs `body` on blocks of those.
template <class Body>
Kernel each_block_of_columns(const Node& node, const Context& context, Body body) {
  const int64_t length = node.type.sizes.back();
  const int64_t width = node.strides.back();
  const int64_t step = 4 * context.simd.floats.lanes;
  const int64_t blocks = ceil_div(width, step);
  return {[=, &context, planes = node.numel() / length / width](const KernelCall& call) {
    context.for_ranges(planes * blocks, 4 * length * step, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t i = first; i < end; ++i) {
        const int64_t column = i % blocks * step;
        const int64_t at = i / blocks * length * width + column;
        body(ColumnBand{call.in<float>(0) + at, length, width, std::min(step, width - column), call.out<float>() + at});
      }
    });
  }};
}

}  // namespace

bool works_across_rows(const Node& node) {
  constexpr int64_t kLeastWidth = 8;
  const Operand& x = node.operands[0];
  const bool is_plain = node.is<Normalize>() || (node.is<Softmax>() && node.as<Softmax>()->zeroes_masked_rows == 0);
  return !kIsSelectiveBuild && is_plain && x.dtype == DType::Float32 && x.view.rank() > 1 && x.view.numel() > 0 &&
         x.view.sizes.back() > 1 && x.view.strides.back() >= kLeastWidth && x.view.is_dense();
}

Kernel compile(const Softmax& softmax, const Node& node, const Context& context) {
  if (const StagePointer stage = stage_of(softmax, node, StripStage::kNotStreamed, context))
    return run_alone(stage, size_of(node.type.dtype), context);
  return each_block_of_columns(node, context, [softmax, &context](const ColumnBand& columns) {
    context.simd.softmax_columns(columns, softmax.logarithm != 0);
  });
}

Kernel compile(const Normalize& normalize, const Node& node, const Context& context) {
  if (const StagePointer stage = stage_of(normalize, node, StripStage::kNotStreamed, context))
    return run_alone(stage, size_of(node.type.dtype), context);
  return each_block_of_columns(node, context, [normalize, &context](const ColumnBand& columns) {
    context.simd.normalize_columns(columns, static_cast<float>(normalize.epsilon));
  });
}

StagePointer stage_of(const Softmax& softmax, const Node& node, int /*streamed*/, const Context& context) {
  return each_row(node, [softmax, &context]<class T>(const T* row, int64_t length, T* out) {
    const auto is_masked = [](T x) { return x == -std::numeric_limits<T>::infinity(); };
    if (softmax.zeroes_masked_rows != 0 && std::all_of(row, row + length, is_masked)) {
      std::fill_n(out, length, T{0});
    } else {
      context.simd.of<T>().softmax(row, length, softmax.logarithm != 0, out);
    }
  });
}

StagePointer stage_of(const Normalize& normalize, const Node& node, int /*streamed*/, const Context& context) {
  return each_row(node, [normalize, &context]<class T>(const T* row, int64_t length, T* out) {
    context.simd.of<T>().normalize(row, length, static_cast<T>(normalize.epsilon), out);
  });
}

}  // namespace penlight::impl::cpu
