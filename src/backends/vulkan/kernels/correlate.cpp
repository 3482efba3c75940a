#include <algorithm>

#include "backends/vulkan/kernels/kernel.h"

namespace penlight::impl::vulkan {

void compile(const Correlate& correlate, Kernel& kernel) {
  const View& x = kernel.view(0);
  const View& y = kernel.view(1);
  DispatchBuilder<CorrelateArguments> dispatch(kernel, kCorrelateShader);
  CorrelateArguments& args = dispatch.args;
  dispatch.read(0, 0, args.input_offset);
  dispatch.read(1, 1, args.factor_offset);
  args.window = window_arguments(x, y.sizes, correlate.kernel, correlate.conv.window);
  args.factor_strides = ivec(stride_of(y, 0), stride_of(y, 2), stride_of(y, 3), stride_of(y, 1));
  args.parts = correlate.parts;
  args.rows = y.sizes[0] * y.sizes[2];
  args.groups = correlate.conv.groups;
  args.depth = x.sizes[1] / args.groups;
  args.columns = y.sizes[1] / args.groups;
  const int32_t tile = std::max(args.depth, args.columns) > 2 ? 4 : 1;
  args.count = numel(kernel.node.type.sizes.slice(0, 3)) * args.groups * ceil_div(args.depth, tile) *
               ceil_div(args.columns, tile);
  dispatch.finish({tile}, args.count, ceil_div(args.rows, args.parts) * y.sizes[3] * (4 + tile * tile));
}

}  // namespace penlight::impl::vulkan
