#include "backends/cpu/compile.h"
#include "backends/cpu/movement/row_sum.h"

namespace penlight::impl::cpu {

Kernel compile(const Bags& bags, const Node& node, const Context& context) {
  const int64_t rows = node.operands[0].view.sizes[0];
  const int64_t indices = node.operands[1].view.sizes[0];
  const int64_t count = node.type.sizes[0];
  const int64_t width = node.type.sizes[1];
  const auto sum_bag = [=, &context, has_weights = node.operands.size() > 3](const KernelCall& call, int64_t bag) {
    const int64_t first = call.in<int64_t>(2)[bag];
    const int64_t end = bag + 1 < count ? call.in<int64_t>(2)[bag + 1] : indices;
    require(first >= 0 && first <= end && end <= indices,
            "the offsets must rise from 0 to at most {}, got {} and then {}", indices, first, end);
    const auto* table = call.in<float>(0);
    const auto* named = call.in<int64_t>(1);
    const float* weights = has_weights ? call.in<float>(3) : nullptr;
    float* out = call.out<float>() + bag * width;
    RowSum sum(context.simd, width, out);
    for (int64_t i = first; i < end; ++i) {
      const int64_t row = named[i];
      if (row < 0 || row >= rows)
        fail(ErrorCode::InvalidArgument, "index {} is out of range for a dimension of size {}", row, rows);
      sum.add(table + row * width, has_weights ? weights[i] : 1);
    }
    sum.finish();
    if (bags.averages != 0 && end > first) context.simd.scale(out, width, 1 / static_cast<float>(end - first));
  };
  return {[=, &context](const KernelCall& call) {
    context.for_ranges(count, (indices / count + 1) * width, [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t bag = first; bag < end; ++bag) sum_bag(call, bag);
    });
  }};
}

}  // namespace penlight::impl::cpu
