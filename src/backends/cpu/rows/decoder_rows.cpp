#include "backends/cpu/compile.h"

namespace penlight::impl::cpu {

Kernel compile(const RmsNorm& norm, const Node& node, const Context& context) {
  const int64_t length = node.type.sizes.back();
  return {[norm, length, rows = node.numel() / length, has_weights = node.operands.size() > 2,
           &context](const KernelCall& call) {
    context.for_ranges(rows, 2 * length, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t at = first * length; at < end * length; at += length) {
        context.simd.rms_norm(call.in<float>(0) + at, has_weights ? call.in<float>(2) : nullptr, length,
                              *call.in<float>(1), norm.adds_in_order, call.out<float>() + at);
      }
    });
  }};
}

Kernel compile(const Rotary& rotary, const Node& node, const Context& context) {
  const int rank = node.operands[1].view.rank() - 1;
  Dims sizes = node.type.sizes.slice(0, rank);
  const int64_t length = node.numel() / numel(sizes);
  std::array<Dims, 3> strides;
  for (size_t i = 0; i < strides.size(); ++i) strides[i] = node.operands[i].view.strides.slice(0, rank);
  coalesce(sizes, {strides.data(), &strides[1], &strides[2]});
  const auto rotate = rotary.pairs_neighbours ? context.simd.rotate_neighbours : context.simd.rotate_halves;
  return {[=, &context](const KernelCall& call) {
    context.for_ranges(numel(sizes), 3 * length, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t row = first; row < end; ++row) {
        const auto row_of = [&](int operand) {
          return call.in<float>(operand) + offset_at(sizes, strides[operand], row);
        };
        rotate(row_of(0), row_of(1), row_of(2), length / 2, call.out<float>() + row * length);
      }
    });
  }};
}

}  // namespace penlight::impl::cpu
