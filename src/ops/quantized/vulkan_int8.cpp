// The layers on int8 tensors that ExecuTorch's Vulkan delegate fuses. Its exporter pads the last dimension of every
// weight, scale and bias to a multiple of 4.

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/layers/convolution.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/affine.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

Tensor to_int8(const Tensor& x, double scale, int64_t zero_point, std::string_view activation = "none") {
  if (activation != "none" && activation != "relu")
    fail(ErrorCode::Unsupported, "the activation {} is not supported", activation);
  return quantize(activation == "relu" ? relu(x) : x, scale, zero_point, range_of(DType::Int8), DType::Int8);
}

// From sums of integers, whose channels lie along `dim`.
Tensor real_results(const Tensor& sums, int dim, double input_scale, const Tensor& scales, const OptionalTensor& bias) {
  const auto of_channels = [&](const Tensor& padded) {
    return by_channel(narrow(padded, 0, 0, sums.size(dim)), sums, dim);
  };
  const Tensor scaled_sums = sums * (of_channels(scales) * input_scale);
  return bias ? scaled_sums + of_channels(*bias) : scaled_sums;
}

Tensor real_linear(const Tensor& x, double scale, int64_t zero_point, const Tensor& weights, Unused /*sums*/,
                   const Tensor& scales, const OptionalTensor& bias) {
  const Tensor integers = is_floating(x.dtype()) ? to_int8(x, scale, zero_point) : x;
  const Tensor matrix = centered(narrow(weights, 1, 0, x.size(-1)), 0);
  return real_results(linear(centered(integers, zero_point), matrix, {}), -1, scale, scales, bias);
}

Tensor int8_linear(const Tensor& x, double scale, int64_t zero_point, const Tensor& weights, Unused sums,
                   const Tensor& scales, double result_scale, int64_t result_zero_point, const OptionalTensor& bias,
                   std::string_view activation) {
  return to_int8(real_linear(x, scale, zero_point, weights, sums, scales, bias), result_scale, result_zero_point,
                 activation);
}

// As [M, C / groups, kH, kW]. A depthwise layer stores [kH, kW, M], and any other [M, kH kW C / groups].
Tensor stored_filters(const Tensor& weights, const Dims& kernel, int64_t channels, int64_t groups) {
  require(kernel.size() == 2 && groups > 0 && channels % groups == 0,
          "{} groups and the kernel {} do not fit {} channels", groups, kernel, channels);
  if (weights.rank() == 3) return unsqueeze(permute(weights, {2, 0, 1}), 1);
  const Dims filter = concat(kernel, {channels / groups});
  return permute(unflatten(narrow(weights, 1, 0, numel(filter)), 1, filter), {0, 3, 1, 2});
}

Tensor int8_convolution(const Tensor& x, double scale, int64_t zero_point, const Tensor& weights, Unused /*sums*/,
                        const Tensor& scales, double result_scale, int64_t result_zero_point,
                        const OptionalTensor& bias, const Dims& kernel, const Dims& stride, const Dims& padding,
                        const Dims& dilation, int64_t groups, std::string_view activation) {
  const Tensor filters = centered(stored_filters(weights, kernel, x.size(1), groups), 0);
  const Tensor sums =
      general_convolution(centered(x, zero_point), filters, {}, stride, padding, dilation, false, {0}, groups);
  return contiguous(to_int8(real_results(sums, 1, scale, scales, bias), result_scale, result_zero_point, activation));
}

Tensor int8_transposed(const Tensor& x, double scale, int64_t zero_point, const Tensor& weights, Unused /*sums*/,
                       const Tensor& scales, double result_scale, int64_t result_zero_point, const OptionalTensor& bias,
                       const Dims& kernel, const Dims& stride, const Dims& padding, const Dims& output_padding,
                       const Dims& dilation, int64_t groups, std::string_view activation) {
  const Tensor by_group = unflatten(stored_filters(weights, kernel, x.size(1), groups), 0, {groups, -1});
  const Tensor filters = centered(flatten(transpose(by_group, 1, 2), 0, 1), 0);
  const Tensor sums = general_convolution(centered(x, zero_point), filters, {}, stride, padding, dilation, true,
                                          output_padding, groups);
  return contiguous(to_int8(real_results(sums, 1, scale, scales, bias), result_scale, result_zero_point, activation));
}

Tensor int8_sum(const Tensor& a, const Tensor& b, double a_scale, int64_t a_zero_point, double b_scale,
                int64_t b_zero_point, double scale, int64_t zero_point, double alpha) {
  return to_int8(dequantize(a, a_scale, a_zero_point) + scaled(dequantize(b, b_scale, b_zero_point), alpha), scale,
                 zero_point);
}

Tensor int8_relu(const Tensor& x, double scale, int64_t zero_point, double result_scale, int64_t result_zero_point) {
  return to_int8(dequantize(x, scale, zero_point), result_scale, result_zero_point, "relu");
}

}  // namespace

void add_vulkan_int8(Registry& ops) {
  ops.declare(Trait::ReadsPackedWeights);
  constexpr std::string_view kLayer =
      "Tensor x, float input_scale, int input_zero_point, Tensor weights, Tensor weight_sums, Tensor weight_scales";
  constexpr std::string_view kResult = "float output_scale, int output_zero_point";
  constexpr std::string_view kWindow = "Tensor? bias, SymInt[] kernel_size, SymInt[] stride, SymInt[] padding";
  constexpr std::string_view kRest = "SymInt[] dilation, SymInt groups, str activation";
  ops.add(fmt::format("et_vk::linear_q8ta_q8csw({}, Tensor? bias=None) -> Tensor", kLayer), real_linear);
  for (const std::string_view form : {"", "_gemv"}) {
    ops.add(fmt::format("et_vk::q8ta_linear{}({}, {}, Tensor? bias=None, str activation=\"none\") -> Tensor", form,
                        kLayer, kResult),
            int8_linear);
  }
  for (const std::string_view form : {"", "_pw", "_dw"}) {
    ops.add(fmt::format("et_vk::q8ta_conv2d{}({}, {}, {}, {}) -> Tensor", form, kLayer, kResult, kWindow, kRest),
            int8_convolution);
  }
  ops.add(fmt::format("et_vk::q8ta_conv2d_transposed({}, {}, {}, SymInt[] output_padding, {}) -> Tensor", kLayer,
                      kResult, kWindow, kRest),
          int8_transposed);
  ops.add(fmt::format("et_vk::q8ta_add(Tensor input_a, Tensor input_b, float input_a_scale, int input_a_zero_point, "
                      "float input_b_scale, int input_b_zero_point, {}, float alpha) -> Tensor",
                      kResult),
          int8_sum);
  ops.add(fmt::format("et_vk::q8ta_relu(Tensor input, float input_scale, int input_zero_point, {}) -> Tensor", kResult),
          int8_relu);
}

}  // namespace penlight::impl
