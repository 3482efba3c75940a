#include "backends/cpu/compile.h"
#include "backends/cpu/products/block_panels.h"
#include "core/convert.h"

namespace penlight::impl::cpu {
namespace {

// `read(call, column, scratch, out)` gives one column.
template <class Read>
Kernel each_column(const Node& node, const Context& context, const Read& read) {
  const int64_t count = node.type.sizes[0];
  const int64_t depth = node.type.sizes[1];
  const int64_t columns = node.packed_weights().sizes[1];
  ScratchLayout layout;
  const auto staged = layout.add<float>(depth, context.threads());
  return {[=, &context](const KernelCall& call) {
            context.for_ranges(count, 8 * depth, [&](int64_t first, int64_t end, int thread) {
              for (int64_t i = first; i < end; ++i) {
                const int64_t column = call.in<int64_t>(0)[i];
                require(column >= 0 && column < columns, "index {} is out of range for a dimension of size {}", column,
                        columns);
                read(call, column, reinterpret_cast<std::byte*>(staged.of(call, thread)),
                     call.out<float>() + i * depth);
              }
            });
          },
          layout.bytes()};
}

}  // namespace

Kernel compile(const Lookup& /*lookup*/, const Node& node, const Context& context) {
  const PackedWeights& weights = node.packed_weights();
  if (node.rounds_input()) {
    return each_column(node, context,
                       [matrix = BlockMatrix(weights.pack, weights.sizes, context.simd)](
                           const KernelCall& call, int64_t column, std::byte* /*scratch*/, float* out) {
                         matrix.dequantize(call.in(1), column, out);
                       });
  }
  const auto dtype = static_cast<DType>(weights.pack.dtype);
  const int64_t depth = weights.sizes[0];
  const int64_t panel = context.simd.floats.panel_columns;
  const int64_t padded = round_up(weights.sizes[1], context.simd.floats.lanes);
  return each_column(node, context, [=](const KernelCall& call, int64_t column, std::byte* scratch, float* out) {
    const int64_t first = column - column % panel;
    copy_run(call.in(1) + (first * depth + column - first) * size_of(dtype), std::min(panel, padded - first), scratch,
             1, depth, size_of(dtype));
    convert(scratch, dtype, out, DType::Float32, depth);
  });
}

}  // namespace penlight::impl::cpu
