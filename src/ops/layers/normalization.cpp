#include "ops/layers/normalization.h"

#include <limits>

#include "graph/history.h"
#include "graph/record.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/reductions/reductions.h"
#include "ops/reductions/statistics.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// A vector with one value for each channel of `input`, in the dtype that the input is computed in.
Tensor per_channel(const Tensor& values, const Tensor& input) {
  if (values.numel() != input.size(1)) {
    fail_with_hint(ErrorCode::InvalidArgument,
                   values.numel() == input.size(0) ? "add a batch dimension of size 1 in front" : "",
                   "the layer has {} channels, but the input {} has {}", values.numel(), input, input.size(1));
  }
  if (values.dtype() != compute_dtype(input.dtype())) require_dtype_of_weight(input, values);
  return widen(values.rank() == 1 ? values : flatten(values));
}

Tensor affine(Tensor x, const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias) {
  if (weight) x = x * along(per_channel(*weight, input), 1, x.rank());
  if (bias) x = x + along(per_channel(*bias, input), 1, x.rank());
  return x;
}

void require_channels(const Tensor& input) {
  require(input.rank() >= 2, "expected an input with a batch and channels, got {}", input);
}

void update_running(const OptionalTensor& running, const Tensor& input, const Tensor& current, double momentum) {
  const GradMode untracked(false);
  if (running) write(*running, per_channel(*running, input) * (1 - momentum) + current * momentum);
}

Dims all_but_channels(const Tensor& x) {
  Dims others = Dims::iota(x.rank());
  others.erase(1);
  return others;
}

// The mean and the biased variance of each channel, shaped to meet `x`.
TensorPair moments_of(const Tensor& x) {
  const Tensor centre = centre_of(x, all_but_channels(x));
  return {centre, mean(pow(x - centre, 2), all_but_channels(x), true)};
}

// The rules of the primitives would keep two more tensors of the input's size, and pass over memory twice as often.
Tensors through_batch_norm(const Backward& b, double eps) {
  const Tensor& x = b.saved[0];
  const Tensor& gain = b.saved[1];
  // The saved moments have no history, which a second derivative needs.
  const auto [centre, spread] = is_tracked(x) ? moments_of(x) : TensorPair{b.saved[2], b.saved[3]};
  const Tensor scale = 1 / sqrt(spread + eps);
  const Dims others = all_but_channels(x);
  const Tensor of_bias = sum(b.grad, others, true);
  const Tensor of_gain = sum(b.grad * (x - centre), others, true) * scale;
  const int64_t count = reduced_count(x, others);
  const Tensor offset = of_bias / count;
  const Tensor slope = of_gain * scale / count;
  const Tensor factor = scale * gain;
  return {(b.grad - offset - (x - centre) * slope) * factor, of_gain, of_bias};
}

Tensor normalize_by_batch(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                          const OptionalTensor& running_mean, const OptionalTensor& running_var, double momentum,
                          double eps) {
  const Tensor x = widen_floats(input);
  const auto [centre, spread] = moments_of(x.detached());
  const auto count = static_cast<double>(reduced_count(x, all_but_channels(x)));
  update_running(running_mean, input, flatten(centre), momentum);
  update_running(running_var, input, flatten(spread) * (count / (count - 1)), momentum);
  const auto channels_of = [&, sizes = centre.sizes()](const OptionalTensor& values, int otherwise) {
    return values ? reshape(per_channel(*values, input), sizes) : expand(literal(otherwise, x.dtype()), sizes);
  };
  const Tensor gain = channels_of(weight, 1);
  const Tensor shift = channels_of(bias, 0);
  const Tensor factor = gain / sqrt(spread + eps);
  return with_gradient((x - centre) * factor + shift, {x, gain, shift}, {x, gain, centre, spread},
                       [eps](const Backward& b) { return through_batch_norm(b, eps); });
}

// Normalises each run of elements that spans the dimensions from `first_dim` on.
Tensor normalize_from(const Tensor& x, int first_dim, double eps) {
  if (first_dim == x.rank() - 1) return record(Normalize{eps}, {x});
  return reshape(record(Normalize{eps}, {flatten(x, first_dim, -1)}), x.sizes());
}

Tensor instance_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                     const OptionalTensor& running_mean, const OptionalTensor& running_var, bool use_input_stats,
                     double momentum, double eps, Unused cudnn_enabled) {
  require(input.rank() >= 3, "expected an input with a batch, channels and a length or more, got {}", input);
  if (!use_input_stats)
    return contiguous(batch_norm(input, weight, bias, running_mean, running_var, false, 0, eps, cudnn_enabled));
  const Tensor rows = flatten(widen_floats(input), 2, -1);
  if (running_mean) update_running(running_mean, input, mean(rows, Dims{0, 2}), momentum);
  if (running_var) update_running(running_var, input, mean(variance(rows, Dims{2}, 1, false), Dims{0}), momentum);
  return cast(affine(reshape(normalize_from(rows, 2, eps), input.sizes()), input, weight, bias), input.dtype());
}

// The first of the dimensions that `shape` describes.
int first_normalized(const Tensor& input, const Dims& shape) {
  const int first = input.rank() - shape.size();
  require(!shape.empty() && first >= 0 && input.sizes().slice(first, input.rank()) == shape,
          "expected an input whose shape ends in {}, got {}", shape, input);
  return first;
}

Tensor per_element(const Tensor& values, const Tensor& input, const Dims& shape) {
  require(values.sizes() == shape, "expected a weight and a bias of shape {}, got {}", shape, values);
  if (values.dtype() != compute_dtype(input.dtype())) require_dtype_of_weight(input, values);
  return widen(values);
}

}  // namespace

Tensor rms_norm(const Tensor& input, const Dims& shape, const OptionalTensor& weight, std::optional<double> eps) {
  const Dims dims = Dims::iota(input.rank()).slice(first_normalized(input, shape), input.rank());
  const Tensor x = widen_floats(input);
  const double least =
      x.dtype() == DType::Float64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  const Tensor result = x * (1 / sqrt(mean(x * x, dims, true) + eps.value_or(least)));
  return cast(weight ? result * per_element(*weight, input, shape) : result, input.dtype());
}

namespace {

Tensor norm_except_dim(const Tensor& v, int64_t order, int64_t dim) {
  if (dim == -1) return vector_norm(v, static_cast<double>(order), {}, false);
  Dims others = Dims::iota(v.rank() + 1);
  others.erase(wrap_dim(dim, v.rank()));
  // The extra dimension keeps the list from being empty, which would mean all.
  return squeeze(vector_norm(unsqueeze(v, -1), static_cast<double>(order), others, true), -1);
}

Tensor weight_norm(const Tensor& v, const Tensor& g, int64_t dim) { return v * (g / norm_except_dim(v, 2, dim)); }

}  // namespace

Tensor batch_norm(const Tensor& input, const OptionalTensor& weight, const OptionalTensor& bias,
                  const OptionalTensor& running_mean, const OptionalTensor& running_var, bool training, double momentum,
                  double eps, Unused /*cudnn_enabled*/) {
  if (input.numel() == 0) return clone(input);
  require_channels(input);
  if (training) {
    return like_image(normalize_by_batch(input, weight, bias, running_mean, running_var, momentum, eps), input);
  }
  if (!running_mean || !running_var) fail(ErrorCode::InvalidArgument, "evaluation needs running_mean and running_var");
  const Tensor deviation = sqrt(per_channel(*running_var, input) + eps);
  const Tensor scale = (weight ? Term(per_channel(*weight, input)) : Term(1)) / deviation;
  const Tensor shift = (bias ? Term(per_channel(*bias, input)) : Term(0)) - per_channel(*running_mean, input) * scale;
  return like_image(widen_floats(input) * along(scale, 1, input.rank()) + along(shift, 1, input.rank()), input);
}

Tensor group_norm(const Tensor& input, int64_t groups, const OptionalTensor& weight, const OptionalTensor& bias,
                  double eps, Unused /*cudnn_enabled*/) {
  require_channels(input);
  require(groups > 0 && input.size(1) % groups == 0, "the channels of {} do not divide into {} groups", input, groups);
  const Tensor grouped = unflatten(widen_floats(input), 1, {groups, input.size(1) / groups});
  return like_image(affine(flatten(normalize_from(grouped, 2, eps), 1, 2), input, weight, bias), input);
}

Tensor layer_norm(const Tensor& input, const Dims& shape, const OptionalTensor& weight, const OptionalTensor& bias,
                  double eps) {
  Tensor result = normalize_from(widen_floats(input), first_normalized(input, shape), eps);
  if (weight) result = result * per_element(*weight, input, shape);
  if (bias) result = result + per_element(*bias, input, shape);
  return cast(result, input.dtype());
}

void add_normalization(Registry& ops) {
  constexpr std::string_view kTensors =
      "Tensor input, Tensor? weight, Tensor? bias, Tensor? running_mean, Tensor? running_var";
  constexpr std::string_view kSettings = "float momentum, float eps, bool cudnn_enabled";
  ops.add(fmt::format("aten::batch_norm({}, bool training, {}) -> Tensor", kTensors, kSettings), batch_norm);
  ops.add(fmt::format("aten::instance_norm({}, bool use_input_stats, {}) -> Tensor", kTensors, kSettings),
          instance_norm);
  ops.add(
      "aten::group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, bool "
      "cudnn_enabled=True) -> Tensor",
      group_norm);
  ops.add(
      "aten::layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float "
      "eps=1e-05, bool cudnn_enable=True) -> Tensor",
      [](const Tensor& input, const Dims& shape, const OptionalTensor& weight, const OptionalTensor& bias, double eps,
         Unused /*cudnn_enable*/) { return layer_norm(input, shape, weight, bias, eps); });
  ops.add("aten::rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor",
          rms_norm);
  ops.add("aten::norm_except_dim(Tensor v, int pow=2, int dim=0) -> Tensor", norm_except_dim);
  ops.add("aten::_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor", weight_norm);
  ops.add("aten::_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)",
          [](const Tensor& v, const Tensor& g, int64_t dim) {
            return TensorPair{weight_norm(v, g, dim), reshape(norm_except_dim(v, 2, dim), g.sizes())};
          });
}

}  // namespace penlight::impl
