#include "backends/cpu/compile.h"
#include "backends/cpu/convolution/image.h"
#include "backends/cpu/products/pack.h"
#include "backends/cpu/products/product.h"

namespace penlight::impl::cpu {
namespace {

// Each result pixel is one row of a matrix product, read where it lies in the input. Padding is made real first: the
// copy is small beside the product, and leaves the inner loop without a case for the borders.
template <class T>
typename Product<T>::Shape shape_of(const Conv& conv, const Node& node, const Context& context) {
  const Image input(node.operands[0].view.sizes);
  const Image output(node.type.sizes);
  const Dims& filter = node.packed_weights().sizes;
  const auto& [down, across] = conv.window;
  const Image padded = input.padded(conv);

  typename Product<T>::Shape shape;
  shape.rows = {{output.batch, output.height, output.width},
                {padded.offset(1, 0, 0), padded.offset(0, down.stride, 0), padded.offset(0, 0, across.stride)}};
  shape.depth = adjacent_inputs(conv, filter);
  shape.taps = window_taps(conv, filter, padded);
  shape.columns = output.channels / conv.groups;
  shape.out_stride = output.channels;
  shape.batch_sizes = {conv.groups};
  shape.batch_row_strides = {filter[1]};
  shape.batch_weight_strides = {
      matrix_size<T>(node.packed_weights().pack, numel(filter.slice(1, 4)), shape.columns, context.simd)};
  shape.batch_out_stride = shape.batch_bias_stride = shape.columns;
  return shape;
}

template <class T>
Kernel compile_as_product(const Conv& conv, const Node& node, const Context& context) {
  typename Product<T>::Shape shape = shape_of<T>(conv, node, context);
  const Image input(node.operands[0].view.sizes);
  const Image padded = input.padded(conv);
  const bool is_padded = padded.size() != input.size();
  ScratchLayout scratch;
  const auto copy = scratch.add<T>(is_padded ? padded.size() : 0);
  const size_t table_bytes = shape.taps.size() * sizeof(int64_t);
  return {[=, &context, epilogue = node.fusion().epilogue,
           product = Product<T>(std::move(shape), node.packed_weights().pack, context)](const KernelCall& call) {
            if (is_padded) pad(call.in<T>(0), input, conv, copy.of(call), padded, context);
            product.run({is_padded ? copy.of(call) : call.in<T>(0), call.in<T>(1), call.out<T>()},
                        {epilogue, call, context.simd});
          },
          scratch.bytes(), table_bytes};
}

// A unit is a row of the result's pixels.
class ConvStage final : public Stage {
 public:
  ConvStage(const Conv& conv, const Node& node, const Context& context)
      : context_(context),
        conv_(conv),
        epilogue_(node.fusion().epilogue),
        product_(shape_of<float>(conv, node, context), node.packed_weights().pack, context),
        input_(node.operands[0].view.sizes),
        output_(node.type.sizes),
        padded_(input_.padded(conv)),
        kernel_height_(node.packed_weights().sizes[2]) {
    units = output_.batch * output_.height;
    unit_size = output_.row_size();
    product_rows = output_.width;
    weight_bytes = node.packed_weights().pack.size * static_cast<int64_t>(size_of(node.operands[1].dtype));
    table_bytes = kernel_height_ * node.packed_weights().sizes[3] * sizeof(int64_t);
  }

  Range reads(Range some) const override { return rows_under(conv_.window[0], kernel_height_, input_, output_, some); }

  uint64_t scratch_bytes(int64_t count) const override {
    return is_padded() ? padded_rows({0, std::min(count, output_.height)}).size() * padded_.row_size() * sizeof(float)
                       : 0;
  }

  void run(const StageCall& call) const override {
    const BoundEpilogue<float> epilogue(epilogue_, call.kernel, context_.simd);
    const auto* input = call.in<float>(call.input_start);
    Product<float>::Memory memory{input, call.kernel.in<float>(1), call.out<float>(), call.input_start,
                                  call.units.first * unit_size};
    for (Range rows{0, call.units.first}; rows.end < call.units.end;) {
      rows = {rows.end, std::min(call.units.end, round_up(rows.end + 1, output_.height))};
      if (is_padded()) {
        auto* copy = reinterpret_cast<float*>(call.scratch);
        pad_rows(input, call.input_start, input_, conv_, padded_rows(rows), padded_, copy);
        memory.rows = copy;
        memory.rows_start = padded_rows(rows).first * padded_.row_size();
      }
      for (int64_t group = 0; group < conv_.groups; ++group) {
        product_.run_rows(group, {rows.first * output_.width, rows.end * output_.width}, memory, epilogue);
      }
    }
  }

 private:
  bool is_padded() const { return padded_.size() != input_.size(); }

  Range padded_rows(Range rows) const {
    return padded_rows_under(conv_.window[0], kernel_height_, padded_, output_, rows);
  }

  const Context& context_;
  Conv conv_;
  Epilogue epilogue_;
  Product<float> product_;
  Image input_;
  Image output_;
  Image padded_;
  int64_t kernel_height_;
};

WeightForm form_of(const Node& node) { return static_cast<WeightForm>(node.packed_weights().pack.form); }

}  // namespace

Kernel compile(const Conv& conv, const Node& node, const Context& context) {
  if (form_of(node) == WeightForm::Filters && is_mostly_over_padding(conv, node))
    return compile_clipped_conv(conv, node, context);
  switch (form_of(node)) {
    case WeightForm::Depthwise:
      return run_alone(depthwise_stage(conv, node, context), size_of(node.type.dtype), context);
    case WeightForm::Winograd: return compile_winograd(conv, node, context);
    case WeightForm::NarrowFilters: return compile_narrow_product(node, context);
    case WeightForm::Spectra:
      if (std::optional<Kernel> kernel = compile_fft_conv(conv, node, context)) return std::move(*kernel);
      [[fallthrough]];
    default:
      return with_float_type(node.type.dtype,
                             [&]<class T>(T /*tag*/) { return compile_as_product<T>(conv, node, context); });
  }
}

StagePointer stage_of(const Conv& conv, const Node& node, int streamed, const Context& context) {
  if (streamed > 0 || node.type.dtype == DType::Float64) return nullptr;
  if (form_of(node) == WeightForm::Filters && is_mostly_over_padding(conv, node)) return nullptr;
  switch (form_of(node)) {
    case WeightForm::Depthwise: return depthwise_stage(conv, node, context);
    case WeightForm::NarrowFilters: return narrow_product_stage(node, context);
    case WeightForm::FilterColumns:
    case WeightForm::Filters: return std::make_shared<ConvStage>(conv, node, context);
    case WeightForm::Spectra: return fft_conv_stage(conv, node, context);
    default: return nullptr;
  }
}

}  // namespace penlight::impl::cpu
