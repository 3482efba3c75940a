#include "graph/record.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/quantized/families.h"
#include "ops/quantized/products.h"
#include "ops/quantized/quantized_tensor.h"

// Activations, norms and pools: the float layer between a dequantization and a quantization.

namespace penlight::impl {
namespace {

Tensor around(std::string_view layer, const Tensor& x, std::vector<Value> settings, const Requantization& to) {
  require_per_tensor(x);
  settings.insert(settings.begin(), dequantize(x));
  return requantize(call_float_layer(layer, std::move(settings)), to, x.dtype());
}

Tensor keeping_scale(std::string_view layer, const Tensor& x, std::vector<Value> settings) {
  const Quantization& q = require_per_tensor(x);
  return around(layer, x, std::move(settings), {q.scale, q.zero_point});
}

Tensor relu6(const Tensor& x, bool in_place) {
  const Tensor result =
      clamp_quantized(x, [](const Tensor& values) { return call_float_layer("aten::relu6", {values}); });
  if (in_place) write(integers_of(x), integers_of(result));
  return in_place ? x : result;
}

Tensor clamp_between(const Tensor& x, const std::optional<Scalar>& low, const std::optional<Scalar>& high) {
  return clamp_quantized(x, [&](Tensor values) {
    if (low) values = maximum(values, *low);
    return high ? minimum(values, *high) : values;
  });
}

template <bool kRelu>
Tensor batch_norm(const Tensor& x, const Value& weight, const Value& bias, const Value& mean, const Value& variance,
                  double eps, double scale, int64_t zero_point) {
  const Tensor result =
      around("aten::batch_norm", x, {weight, bias, mean, variance, false, 0.0, eps, false}, {scale, zero_point, kRelu});
  // PyTorch's result always has its channels innermost.
  return in_order(integers_of(result), channels_last_order(x.rank())).with_quantization(result.quantization());
}

template <int kSpatial>
Tensor max_pool(const Tensor& x, const Value& kernel, const Value& stride, const Value& padding, const Value& dilation,
                bool ceil_mode) {
  return keeping_scale(fmt::format("aten::max_pool{}d", kSpatial), x, {kernel, stride, padding, dilation, ceil_mode});
}

constexpr std::string_view kOutput = "float output_scale, int output_zero_point";

void add_quantized_activations(Registry& ops) {
  ops.add(fmt::format("quantized::hardswish(Tensor input, {}) -> Tensor", kOutput),
          [](const Tensor& x, double scale, int64_t zero) {
            return around("aten::hardswish", x, {}, {scale, zero});
          });
  ops.add(fmt::format("quantized::sigmoid(Tensor qx, {}) -> Tensor", kOutput),
          [](const Tensor& x, double scale, int64_t zero) {
            require_per_tensor(x);
            return requantize(sigmoid(dequantize(x)), {scale, zero}, x.dtype());
          });
  ops.add(fmt::format("quantized::softmax(Tensor qx, int dim, {}) -> Tensor", kOutput),
          [](const Tensor& x, int64_t dim, double scale, int64_t zero) {
            return around("aten::_softmax", x, {dim, false}, {scale, zero});
          });
  ops.add(fmt::format("quantized::leaky_relu(Tensor qx, Scalar negative_slope, bool inplace, {}) -> Tensor", kOutput),
          [](const Tensor& x, const Value& slope, Unused /*inplace*/, double scale, int64_t zero) {
            return around("aten::leaky_relu", x, {slope}, {scale, zero});
          });
  ops.add(fmt::format("quantized::prelu(Tensor qx, Tensor weight, {}) -> Tensor", kOutput),
          [](const Tensor& x, const Tensor& weight, double scale, int64_t zero) {
            return around("aten::prelu", x, {dequantize(weight)}, {scale, zero});
          });
  ops.add(fmt::format("quantized::elu(Tensor self, {}, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor",
                      kOutput),
          [](const Tensor& x, double scale, int64_t zero, const Value& alpha, const Value& outer, const Value& inner) {
            return around("aten::elu", x, {alpha, outer, inner}, {scale, zero});
          });
  ops.add(fmt::format("quantized::celu(Tensor self, {}, Scalar alpha=1) -> Tensor", kOutput),
          [](const Tensor& x, double scale, int64_t zero, const Value& alpha) {
            return around("aten::celu", x, {alpha}, {scale, zero});
          });
  ops.add("quantized::relu6(Tensor qx, bool inplace=False) -> Tensor", relu6);
  ops.add("quantized::clamp(Tensor qx, Scalar? min=None, Scalar? max=None) -> Tensor", clamp_between);
  ops.add("quantized::threshold(Tensor qx, Scalar threshold, Scalar value) -> Tensor",
          [](const Tensor& x, const Value& threshold, const Value& value) {
            return keeping_scale("aten::threshold", x, {threshold, value});
          });
}

void add_quantized_norms(Registry& ops) {
  constexpr std::string_view kAffine = "Tensor? weight, Tensor? bias";
  const std::string tail = fmt::format("float eps, {}) -> Tensor", kOutput);
  const std::string batch = fmt::format("{}, Tensor mean, Tensor var, {}", kAffine, tail);
  ops.add("aten::quantized_batch_norm(Tensor input, " + batch, batch_norm<false>);
  for (const std::string_view dims : {"", "1d", "2d", "3d"}) {
    ops.add(fmt::format("quantized::batch_norm{}(Tensor qx, {}", dims, batch), batch_norm<false>);
    ops.add(fmt::format("quantized::batch_norm{}_relu(Tensor qx, {}", dims, batch), batch_norm<true>);
  }
  ops.add(fmt::format("quantized::layer_norm(Tensor input, int[] normalized_shape, {}, {}", kAffine, tail),
          [](const Tensor& x, const Value& shape, const Value& weight, const Value& bias, double eps, double scale,
             int64_t zero) {
            return around("aten::layer_norm", x, {shape, weight, bias, eps}, {scale, zero});
          });
  ops.add(fmt::format("quantized::group_norm(Tensor input, int num_groups, {}, {}", kAffine, tail),
          [](const Tensor& x, const Value& groups, const Value& weight, const Value& bias, double eps, double scale,
             int64_t zero) {
            return around("aten::group_norm", x, {groups, weight, bias, eps}, {scale, zero});
          });
  ops.add(fmt::format("quantized::instance_norm(Tensor input, {}, {}", kAffine, tail),
          [](const Tensor& x, const Value& weight, const Value& bias, double eps, double scale, int64_t zero) {
            return around("aten::group_norm", x, {x.size(1), weight, bias, eps}, {scale, zero});
          });
}

template <int kSpatial>
void add_max_pool(Registry& ops) {
  ops.add(fmt::format("aten::quantized_max_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] "
                      "padding=0, int[{0}] dilation=1, bool ceil_mode=False) -> Tensor",
                      kSpatial),
          max_pool<kSpatial>);
  if constexpr (kSpatial < 3) {
    ops.add(fmt::format("quantized::max_pool{}d(Tensor qx, int[] kernel_size, int[] stride, int[] padding, int[] "
                        "dilation, bool ceil_mode) -> Tensor",
                        kSpatial),
            max_pool<kSpatial>);
  }
}

}  // namespace

void add_quantized_layers(Registry& ops) {
  add_quantized_activations(ops);
  add_quantized_norms(ops);
  add_max_pool<1>(ops);
  add_max_pool<2>(ops);
  add_max_pool<3>(ops);
}

}  // namespace penlight::impl
