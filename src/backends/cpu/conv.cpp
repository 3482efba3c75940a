#include "backends/cpu/compile.h"
#include "backends/cpu/image.h"
#include "backends/cpu/pack.h"
#include "backends/cpu/product.h"

namespace penlight::impl::cpu {
namespace {

// Each result pixel is one row of a matrix product, read where it lies in the input. Padding is made real first: the
// copy is small beside the product, and leaves the inner loop without a case for the borders.
template <class T>
Kernel compile_as_product(const Conv& conv, const Node& node, const Context& context) {
  const Image input(node.operands[0].view.sizes);
  const Image output(node.type.sizes);
  const Dims& filter = node.weights->sizes;
  const auto& [down, across] = conv.window;
  const Image padded = input.padded(conv);
  const bool is_padded = padded.size() != input.size();

  typename Product<T>::Shape shape;
  shape.rows = {{output.batch, output.height, output.width},
                {padded.offset(1, 0, 0), padded.offset(0, down.stride, 0), padded.offset(0, 0, across.stride)}};
  // Without groups or dilation, a whole row of the window is adjacent in memory.
  const bool whole_rows = conv.groups == 1 && across.dilation == 1;
  shape.depth = whole_rows ? filter[3] * filter[1] : filter[1];
  shape.taps.clear();
  for (int64_t y = 0; y < filter[2]; ++y) {
    for (int64_t x = 0; x < (whole_rows ? 1 : filter[3]); ++x) {
      shape.taps.push_back(padded.offset(0, y * down.dilation, x * across.dilation));
    }
  }
  shape.columns = output.channels / conv.groups;
  shape.out_stride = output.channels;
  shape.batch_sizes = {conv.groups};
  shape.batch_row_strides = {filter[1]};
  shape.batch_weight_strides = {node.weights->pack.size / conv.groups};
  shape.batch_out_stride = shape.batch_bias_stride = shape.columns;

  ScratchLayout scratch;
  const auto copy = scratch.add<T>(is_padded ? padded.size() : 0);
  const size_t table_bytes = shape.taps.size() * sizeof(int64_t);
  return {
      [=, &context, epilogue = node.epilogue, product = Product<T>(std::move(shape), context)](const KernelCall& call) {
        if (is_padded) pad(call.in<T>(0), input, conv, copy.of(call), padded, context);
        product.run(is_padded ? copy.of(call) : call.in<T>(0), call.in<T>(1), {epilogue, call, context.simd},
                    call.out<T>());
      },
      scratch.bytes(), table_bytes};
}

}  // namespace

Kernel compile(const Conv& conv, const Node& node, const Context& context) {
  switch (static_cast<WeightForm>(node.weights->pack.form)) {
    case WeightForm::Depthwise: return compile_depthwise(conv, node, context);
    case WeightForm::Winograd: return compile_winograd(conv, node, context);
    default:
      return with_float_type(node.type.dtype,
                             [&]<class T>(T /*tag*/) { return compile_as_product<T>(conv, node, context); });
  }
}

}  // namespace penlight::impl::cpu
