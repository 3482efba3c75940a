#include "backends/cpu/compile.h"
#include "backends/cpu/epilogue.h"
#include "backends/cpu/image.h"

namespace penlight::impl::cpu {
namespace {

template <class T>
Kernel compile_rows(const Conv& conv, const Node& node, const Context& context) {
  const Image input(node.operands[0].view.sizes);
  const Image output(node.type.sizes);
  const int64_t kernel_height = node.weights->sizes[2];
  const int64_t kernel_width = node.weights->sizes[3];
  return {[=, &context, unbound = node.epilogue](const KernelCall& call) {
    const BoundEpilogue<T> epilogue(unbound, call, context.simd);
    const auto run_rows = [&](int64_t first, int64_t end, int /*thread*/) {
      for (int64_t row = first; row < end; ++row) {
        const Taps taps = taps_inside(conv.window[0], kernel_height, row % output.height, input.height);
        const int64_t at = row * output.row_size();
        context.simd.of<T>().depthwise({
            .input = call.in<T>(0) + input.offset(row / output.height, taps.position, 0),
            .input_step = conv.window[0].dilation * input.row_size(),
            .input_width = input.width,
            .weights = call.in<T>(1) + taps.first * kernel_width * input.channels,
            .kernel_rows = taps.count,
            .kernel_width = kernel_width,
            .window = conv.window[1],
            .channels = input.channels,
            .out = call.out<T>() + at,
            .out_width = output.width,
            .finish = epilogue.finish.advanced(at, 0),
        });
        epilogue.activate(call.out<T>() + at, output.width, output.channels, output.channels);
      }
    };
    context.for_ranges(output.batch * output.height, output.row_size() * kernel_height, run_rows);
  }};
}

}  // namespace

Kernel compile_depthwise(const Conv& conv, const Node& node, const Context& context) {
  return with_float_type(node.type.dtype, [&]<class T>(T /*tag*/) { return compile_rows<T>(conv, node, context); });
}

}  // namespace penlight::impl::cpu
