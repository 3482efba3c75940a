#include "ops/layers/convolution.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/fused/fused.h"
#include "ops/quantized/families.h"
#include "ops/quantized/packed_convolution.h"
#include "ops/quantized/products.h"
#include "ops/quantized/quantized_tensor.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// In multiples of `unit`, and channels-last whatever the input is, as in PyTorch.
Tensor convolve(Activations input, const Value& packed, int spatial, double unit) {
  const PackedConvolution conv = unpack_convolution(packed, spatial);
  if (spatial == 1) {
    require(input.integers.rank() == 3, "expected an input with 3 dimensions, [N,C,L], got the shape {}",
            input.integers.sizes());
    input.integers = unsqueeze(input.integers, 2);
  }
  const auto apply = [&](const Tensor& x, const Tensor& weight) {
    const Tensor sums = call_float_layer("aten::convolution",
                                         {x, weight, Value(), box(conv.stride), box(conv.padding), box(conv.dilation),
                                          conv.transposed, box(conv.output_padding), conv.groups});
    return in_order(sums, channels_last_order(sums.rank()));
  };
  const auto apply_int8 = [&](const Tensor& x, const Tensor& weight, const Tensor& zero_point) {
    // Where the shapes are wrong, the float layer says why.
    const bool has_planes = x.rank() == 4 && weight.rank() == 4 && conv.stride.size() == 2 &&
                            conv.padding.size() == 2 && conv.dilation.size() == 2 && weight.numel() > 0 &&
                            conv.groups > 0 && weight.size(0) % conv.groups == 0;
    if (!has_planes || x.size(1) != (conv.transposed ? weight.size(0) : weight.size(1) * conv.groups)) return Tensor();
    if (conv.transposed) {
      if (conv.dilation != Dims{1, 1} || conv.output_padding.size() != 2) return Tensor();
      return in_order(transposed_int8_convolution(x, weight, zero_point, conv.stride, conv.padding, conv.output_padding,
                                                  conv.groups),
                      channels_last_order(4));
    }
    const auto window = [&](int i) {
      return Window{conv.stride[i], conv.dilation[i], conv.padding[i], conv.padding[i]};
    };
    const Conv primitive{{window(0), window(1)}, conv.groups, {Quantized::Kind::Int8}};
    return in_order(record_fused(primitive, {x, weight, zero_point}), channels_last_order(4));
  };
  const int weight_axis = !conv.transposed ? 0 : conv.groups == 1 ? 1 : -1;
  const Tensor result = run_layer({conv.weight, conv.bias, weight_axis, 1, apply, apply_int8}, input, unit);
  return spatial == 1 ? squeeze(result, 2) : result;
}

template <int kSpatial, bool kRelu>
Tensor conv(const Tensor& input, const Value& packed, double scale, int64_t zero_point) {
  return requantize_scaled(convolve(static_activations(input), packed, kSpatial, scale), {scale, zero_point, kRelu},
                           input.dtype());
}

// Before PyTorch 1.6, a call repeated the settings that the packed weights hold.
template <int kSpatial, bool kRelu>
Tensor old_conv(const Tensor& input, const Value& packed, Unused /*stride*/, Unused /*padding*/, Unused /*dilation*/,
                Unused /*groups*/, double scale, int64_t zero_point) {
  return conv<kSpatial, kRelu>(input, packed, scale, zero_point);
}

template <bool kRelu>
Tensor conv_add(const Tensor& input, const Tensor& other, const Value& packed, double scale, int64_t zero_point) {
  require_per_tensor(other);
  return requantize(convolve(static_activations(input), packed, 2, 1) + dequantize(other), {scale, zero_point, kRelu},
                    input.dtype());
}

// PyTorch quantizes the result as it did the input, which clips it to the input's range.
template <int kSpatial>
Tensor dynamic_conv(const Tensor& input, const Value& packed, bool reduce_range) {
  const DynamicParameters chosen = activation_parameters(input, reduce_range);
  const IntegerRange range = range_of(DType::UInt8);
  return quantize_centered(convolve(dynamic_activations(input, chosen), packed, kSpatial, 1), chosen.scale,
                           chosen.zero_point, range) *
         chosen.scale;
}

template <int kSpatial, bool kRelu>
void add_forward(Registry& ops) {
  constexpr std::string_view kOutput = "float output_scale, int output_zero_point) -> Tensor";
  const std::string name = fmt::format("quantized::conv{}d{}", kSpatial, kRelu ? "_relu" : "");
  const std::string type = packed_convolution_type(kSpatial);
  ops.add(fmt::format("{}{}(Tensor qx, {} packed_weight, {}", name, kSpatial == 1 ? "" : ".new", type, kOutput),
          conv<kSpatial, kRelu>);
  if constexpr (kSpatial > 1) {
    ops.add(fmt::format("{}(Tensor qx, {} weight, int[] stride, int[] padding, int[] dilation, int groups, {}", name,
                        type, kOutput),
            old_conv<kSpatial, kRelu>);
  }
  if constexpr (kSpatial == 2) {
    ops.add(fmt::format("quantized::conv2d_add{}(Tensor qx, Tensor qaccum, {} packed_weight, {}", kRelu ? "_relu" : "",
                        type, kOutput),
            conv_add<kRelu>);
  }
}

template <int kSpatial>
void add_convolutions_of(Registry& ops) {
  add_forward<kSpatial, false>(ops);
  add_forward<kSpatial, true>(ops);
  const std::string operands = fmt::format("Tensor qx, {} packed_weight", packed_convolution_type(kSpatial));
  ops.add(fmt::format("quantized::conv_transpose{}d({}, float output_scale, int output_zero_point) -> Tensor", kSpatial,
                      operands),
          conv<kSpatial, false>);
  for (const std::string_view kind : {"conv", "conv_transpose"}) {
    ops.add(fmt::format("quantized::{}{}d_dynamic({}, bool reduce_range=False) -> Tensor", kind, kSpatial, operands),
            dynamic_conv<kSpatial>);
  }
}

}  // namespace

void add_quantized_convolution(Registry& ops) {
  add_packed_convolutions(ops);
  add_convolutions_of<1>(ops);
  add_convolutions_of<2>(ops);
  add_convolutions_of<3>(ops);
}

}  // namespace penlight::impl
