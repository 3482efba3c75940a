#include "ops/layers/convolution.h"

#include <algorithm>
#include <array>

#include "core/function_ref.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/fused/fused.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/rearranging.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// One for each spatial dimension.
using Windows = std::array<Window, 3>;
using Convolver = FunctionRef<Tensor(const Tensor& x, const Tensor& weight, const Windows& windows, int64_t groups)>;

struct Settings {
  Dims stride;
  Dims padding;
  Dims dilation;
  int64_t groups = 1;
  bool transposed = false;
  Dims output_padding = {0};
  bool same_size = false;  // Python's `padding='same'`, in place of `padding`.
};

Tensor convolve(const Tensor& x, const Tensor& weight, const Windows& windows, int64_t groups);

// A sum of 2-D convolutions, one for each plane of the kernel, with the depth folded into the batch.
Tensor convolve_volumes(const Tensor& x, const Tensor& weight, const Windows& windows, int64_t groups) {
  const Window& depth = windows[0];
  const int64_t planes = depth.output_size(x.size(2), weight.size(2));
  const Tensor padded = pad_dim(transpose(x, 1, 2), 1, depth.pad_before, depth.pad_after);
  Tensor total;
  for (int64_t tap = 0; tap < weight.size(2); ++tap) {
    const Tensor images = flatten(narrow(slice(padded, 1, tap * depth.dilation, {}, depth.stride), 1, 0, planes), 0, 1);
    const Tensor part = convolve(images, select(weight, 2, tap), {windows[1], windows[2]}, groups);
    total = tap == 0 ? part : part + total;
  }
  return transpose(unflatten(total, 0, {x.size(0), planes}), 1, 2);
}

Tensor convolve(const Tensor& x, const Tensor& weight, const Windows& windows, int64_t groups) {
  if (x.rank() == 5) return convolve_volumes(x, weight, windows, groups);
  // Delegates make a signal a column. Kernels are fastest along rows.
  if (x.rank() == 4 && x.size(3) == 1 && weight.size(3) == 1 && weight.size(2) > 1) {
    const Tensor row = record(Conv{{windows[1], windows[0]}, groups}, {transpose(x, 2, 3), transpose(weight, 2, 3)});
    return contiguous(transpose(row, 2, 3));
  }
  if (x.rank() == 4) return record(Conv{{windows[0], windows[1]}, groups}, {x, weight});
  return squeeze(record(Conv{{Window{}, windows[0]}, groups}, {unsqueeze(x, 2), unsqueeze(weight, 2)}), 2);
}

Tensor convolve_forward(const Tensor& x, const Tensor& weight, const Settings& settings) {
  Windows windows;
  for (int i = 0; i < x.rank() - 2; ++i) {
    windows[i] = {settings.stride[i], settings.dilation[i], settings.padding[i], settings.padding[i]};
    if (!settings.same_size) continue;
    require(settings.stride[i] == 1, "padding='same' needs a stride of 1, got {}", settings.stride);
    const int64_t total = numel({settings.dilation[i], weight.size(2 + i) - 1});
    windows[i].pad_before = total / 2;
    windows[i].pad_after = total - total / 2;
  }
  return convolve(x, weight, windows, settings.groups);
}

// Puts `dilation - 1` zeros between the elements of a dimension.
Tensor dilate(const Tensor& x, int dim, int64_t dilation) {
  const Tensor spaced = flatten(pad_dim(unsqueeze(x, dim + 1), dim + 1, 0, dilation - 1), dim, dim + 1);
  return narrow(spaced, dim, 0, spaced.size(dim) - dilation + 1);
}

// From a kernel [out, phase..., in, tap...] to [N, out, phase..., position...]. Along each spatial dimension from `dim`
// on, only the first `whole` phases have their first tap. The others run apart, since a zero in its place would spread
// a NaN.
Tensor convolve_phases(const Tensor& x, const Tensor& kernel, Windows windows, int64_t groups, const Dims& whole,
                       int dim, Convolver run) {
  const int spatial = whole.size();
  if (dim == spatial) {
    // Without groups, a phase's channels can lie side by side, and are then interleaved as runs.
    const int place = groups == 1 ? spatial : 0;
    const Tensor ordered = movedim(kernel, 0, place);
    const Tensor sums = run(x, flatten(ordered, 0, spatial), windows, groups);
    return movedim(unflatten(sums, 1, ordered.sizes().slice(0, 1 + spatial)), 1 + place, 1);
  }
  Tensor first = convolve_phases(x, narrow(kernel, 1 + dim, 0, whole[dim]), windows, groups, whole, dim + 1, run);
  const int64_t others = kernel.size(1 + dim) - whole[dim];
  if (others == 0) return first;
  const int64_t taps = kernel.size(2 + spatial + dim);
  if (taps == 1) return pad_dim(first, 2 + dim, 0, others);
  const Tensor shorter = narrow(narrow(kernel, 1 + dim, whole[dim], others), 2 + spatial + dim, 1, taps - 1);
  --windows[dim].pad_before;
  return cat({first, convolve_phases(x, shorter, windows, groups, whole, dim + 1, run)}, 2 + dim);
}

// The outputs at one phase of the stride see every stride-th tap. So a transposed convolution is a plain one with a
// channel for each phase, whose results are interleaved: no multiplications by inserted zeros. Along a dilated
// dimension the stride spreads the input instead, since zeros between the taps would cost the square of the dilation.
Tensor convolve_transposed(const Tensor& x, const Tensor& weight, const Settings& settings, Convolver run) {
  const int spatial = x.rank() - 2;
  const int64_t groups = settings.groups;
  Tensor input = x;
  Tensor kernel = weight;
  Windows windows;
  Dims whole_phases;
  Dims lengths;
  for (int i = spatial - 1; i >= 0; --i) {
    const int64_t stride = settings.stride[i];
    const int64_t dilation = settings.dilation[i];
    const int64_t padding = settings.padding[i];
    const int64_t extra = settings.output_padding[i];
    require(stride > 0 && dilation > 0 && padding >= 0 && padding < kMaxElements && extra >= 0 &&
                extra < std::max(stride, dilation),
            "the stride {}, padding {}, output padding {} and dilation {} do not go together", settings.stride,
            settings.padding, settings.output_padding, settings.dilation);
    const int64_t width = weight.size(2 + i);
    const int64_t reach = numel({dilation, width}) - dilation + 1;
    lengths.insert(0, numel({stride, x.size(2 + i)}) - stride - 2 * padding + reach + extra);
    require(lengths[0] > 0, "the padding {} leaves nothing of the output for {}", settings.padding, x);
    if (dilation > 1) input = dilate(input, 2 + i, stride);
    const int64_t count = dilation > 1 ? 1 : stride;
    const int64_t taps = ceil_div(width, count);
    whole_phases.insert(0, width - (taps - 1) * count);
    windows[i] = {1, dilation, (taps - 1) * dilation, (taps - 1) * dilation};
    kernel = flip(unflatten(pad_dim(kernel, 2 + i, 0, taps * count - width), 2 + i, {taps, count}), {2 + i});
  }

  // From [groups, in, out, (tap, phase)...] to [groups, out, phase..., in, tap...].
  Dims order = {0, 2};
  for (int i = 0; i < spatial; ++i) order.push_back(4 + 2 * i);
  for (int i = -1; i < spatial; ++i) order.push_back(3 + 2 * i);
  kernel = flatten(permute(unflatten(kernel, 0, {groups, weight.size(0) / groups}), order), 0, 1);

  // From [N, out, phase..., position...] to [N, out, (position, phase)...].
  const Tensor phases = convolve_phases(input, kernel, windows, groups, whole_phases, 0, run);
  order = {0, 1};
  for (int i = 0; i < spatial; ++i) order = concat(order, {2 + spatial + i, 2 + i});
  Tensor result = contiguous(permute(phases, order));
  for (int i = 0; i < spatial; ++i) result = flatten(result, 2 + i, 3 + i);
  for (int i = 0; i < spatial; ++i) {
    result = pad_dim(result, 2 + i, 0, lengths[i] + settings.padding[i] - result.size(2 + i));
    result = narrow(result, 2 + i, settings.padding[i], lengths[i]);
  }
  return result;
}

void check_operands(const Tensor& input, const Tensor& weight, const Settings& settings, bool may_lack_batch) {
  require(weight.rank() >= 3 && weight.rank() <= 5 && weight.numel() > 0, "{} is no convolution's weight", weight);
  constexpr std::array<std::string_view, 3> kSpatialNames = {"L", "H,W", "D,H,W"};
  const std::string_view names = kSpatialNames[weight.rank() - 3];
  const bool lacks_batch = input.rank() == weight.rank() - 1;
  if (input.rank() != weight.rank() && !(lacks_batch && may_lack_batch)) {
    fail_with_hint(ErrorCode::InvalidArgument, lacks_batch ? "add a batch dimension of size 1 in front" : "",
                   "the weight {} needs an input with {} dimensions, [N,C,{}], but got {}", weight, weight.rank(),
                   names, input);
  }
  require_dtype_of_weight(input, weight);
  const int64_t groups = settings.groups;
  require(groups > 0 && weight.size(0) % groups == 0, "the weight {} does not divide into {} groups", weight, groups);
  const int64_t needed = settings.transposed ? weight.size(0) : weight.size(1) * groups;
  const int64_t channels = input.size(lacks_batch ? 0 : 1);
  if (channels == needed) return;
  std::string hint;
  if (input.size(-1) == needed) {
    hint = fmt::format("the input looks like [N,{0},C]; this operator takes [N,C,{0}]", names);
  } else if (channels == 4 && needed == 3) {
    hint = "if the picture has an alpha channel, drop it";
  }
  fail_with_hint(ErrorCode::InvalidArgument, hint, "the weight {} needs {} input channels, but the input {} has {}",
                 weight, needed, input, channels);
}

Tensor run(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, Settings settings,
           bool may_lack_batch) {
  check_operands(input, weight, settings, may_lack_batch);
  if (input.rank() < weight.rank()) return squeeze(run(unsqueeze(input, 0), weight, bias, settings, false), 0);
  const int spatial = weight.rank() - 2;
  settings.stride = per_dimension(settings.stride, spatial, "stride");
  settings.padding = per_dimension(settings.padding, spatial, "padding");
  settings.dilation = per_dimension(settings.dilation, spatial, "dilation");
  if (settings.transposed) settings.output_padding = per_dimension(settings.output_padding, spatial, "output_padding");

  const auto product = [&](const Tensor& x, const Tensor& w) {
    // There are no kernels for integers, and float64 is exact for any sum below 2^53.
    const DType dtype = is_integer(x.dtype()) ? DType::Float64 : compute_dtype(x.dtype());
    if (!settings.transposed) return convolve_forward(cast(x, dtype), cast(w, dtype), settings);
    return convolve_transposed(cast(x, dtype), cast(w, dtype), settings,
                               [](const auto&... parts) { return convolve(parts...); });
  };
  Tensor result = is_complex(input.dtype()) ? complex_product(input, weight, product) : product(input, weight);
  if (bias) {
    require(bias->sizes() == Dims{result.size(1)}, "the bias {} does not fit {} output channels", *bias,
            result.size(1));
    result = result + along(cast(*bias, result.dtype()), 1, result.rank());
  }
  return like_image(result, is_channels_last(weight) ? weight : input);
}

void require_spatial(const Tensor& weight, int spatial) {
  require(weight.rank() == spatial + 2, "the weight must have {} dimensions, got {}", spatial + 2, weight);
}

template <int kSpatial>
Tensor conv(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, const Dims& stride,
            const Dims& padding, const Dims& dilation, int64_t groups) {
  require_spatial(weight, kSpatial);
  return run(input, weight, bias, {stride, padding, dilation, groups}, true);
}

Tensor conv_named_padding(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, const Dims& stride,
                          std::string_view padding, const Dims& dilation, int64_t groups) {
  require(padding == "same" || padding == "valid", "padding must be 'same' or 'valid', got '{}'", padding);
  return run(input, weight, bias, {stride, {0}, dilation, groups, false, {0}, padding == "same"}, true);
}

template <int kSpatial>
Tensor conv_transpose(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, const Dims& stride,
                      const Dims& padding, const Dims& output_padding, int64_t groups, const Dims& dilation) {
  require_spatial(weight, kSpatial);
  return run(input, weight, bias, {stride, padding, dilation, groups, true, output_padding}, true);
}

// The traced forms end in flags for cuDNN.
template <class... Flags>
Tensor convolution(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, const Dims& stride,
                   const Dims& padding, const Dims& dilation, bool transposed, const Dims& output_padding,
                   int64_t groups, Flags... /*flags*/) {
  return run(input, weight, bias, {stride, padding, dilation, groups, transposed, output_padding}, false);
}

template <int kSpatial>
void add_convolutions_of(Registry& ops) {
  ops.add(fmt::format("aten::conv{0}d(Tensor input, Tensor weight, Tensor? bias=None, SymInt[{0}] stride=1, "
                      "SymInt[{0}] padding=0, SymInt[{0}] dilation=1, SymInt groups=1) -> Tensor",
                      kSpatial),
          conv<kSpatial>);
  ops.add(fmt::format("aten::conv{0}d.padding(Tensor input, Tensor weight, Tensor? bias=None, SymInt[{0}] stride=1, "
                      "str padding='valid', SymInt[{0}] dilation=1, SymInt groups=1) -> Tensor",
                      kSpatial),
          conv_named_padding);
  ops.add(fmt::format(
              "aten::conv_transpose{0}d{1}(Tensor input, Tensor weight, Tensor? bias=None, SymInt[{0}] stride=1, "
              "SymInt[{0}] padding=0, SymInt[{0}] output_padding=0, SymInt groups=1, SymInt[{0}] dilation=1) -> Tensor",
              kSpatial, kSpatial == 1 ? "" : ".input"),
          conv_transpose<kSpatial>);
}

// [time, batch, channels], with weights [kernel, in, out].
Tensor conv_tbc(const Tensor& self, const Tensor& weight, const Tensor& bias, int64_t pad) {
  return contiguous(
      permute(run(permute(self, {1, 2, 0}), permute(weight, {2, 1, 0}), bias, {{1}, {pad}, {1}}, false), {2, 0, 1}));
}

}  // namespace

Tensor general_convolution(const Tensor& input, const Tensor& weight, const OptionalTensor& bias, const Dims& stride,
                           const Dims& padding, const Dims& dilation, bool transposed, const Dims& output_padding,
                           int64_t groups) {
  return run(input, weight, bias, {stride, padding, dilation, groups, transposed, output_padding}, true);
}

Tensor transposed_int8_convolution(const Tensor& input, const Tensor& weight, const Tensor& zero_point,
                                   const Dims& stride, const Dims& padding, const Dims& output_padding,
                                   int64_t groups) {
  const Settings settings{stride, padding, {1, 1}, groups, true, output_padding};
  return convolve_transposed(
      input, weight, settings, [&](const Tensor& x, const Tensor& kernel, const Windows& windows, int64_t count) {
        return record_fused(Conv{{windows[0], windows[1]}, count, {Quantized::Kind::Int8}}, {x, kernel, zero_point});
      });
}

void add_convolution(Registry& ops) {
  add_convolutions_of<1>(ops);
  add_convolutions_of<2>(ops);
  add_convolutions_of<3>(ops);
  constexpr std::string_view kCommon =
      "Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool "
      "transposed, SymInt[] output_padding, SymInt groups";
  constexpr std::string_view kFlags = "bool benchmark, bool deterministic, bool cudnn_enabled";
  ops.add(fmt::format("aten::convolution({}) -> Tensor", kCommon), &convolution<>);
  ops.add(fmt::format("aten::_convolution.deprecated({}, {}) -> Tensor", kCommon, kFlags),
          &convolution<Unused, Unused, Unused>);
  ops.add(fmt::format("aten::_convolution({}, {}, bool allow_tf32) -> Tensor", kCommon, kFlags),
          &convolution<Unused, Unused, Unused, Unused>);
  ops.add(
      "aten::_convolution_mode(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, str padding, SymInt[] "
      "dilation, SymInt groups) -> Tensor",
      conv_named_padding);
  ops.add("aten::conv_tbc(Tensor self, Tensor weight, Tensor bias, int pad=0) -> Tensor", conv_tbc);
  // The names of PyTorch's own kernels.
  const auto plain = [](const Tensor& x, const Tensor& weight, Unused /*kernel_size*/, const OptionalTensor& bias,
                        const Dims& stride,
                        const Dims& padding) { return conv<2>(x, weight, bias, stride, padding, {1}, 1); };
  constexpr std::string_view kHead = "Tensor self, Tensor weight, SymInt[2] kernel_size, Tensor? bias";
  constexpr std::string_view kDefaults = "=None, SymInt[2] stride=[1, 1], SymInt[2] padding=[0, 0]";
  ops.add(fmt::format("aten::thnn_conv2d({}{}) -> Tensor", kHead, kDefaults), plain);
  ops.add(fmt::format("aten::_slow_conv2d_forward({}, SymInt[2] stride, SymInt[2] padding) -> Tensor", kHead), plain);
  ops.add(fmt::format(
              "aten::slow_conv_transpose2d({}{}, SymInt[2] output_padding=[0, 0], SymInt[2] dilation=[1, 1]) -> Tensor",
              kHead, kDefaults),
          [](const Tensor& x, const Tensor& weight, Unused /*kernel_size*/, const OptionalTensor& bias,
             const Dims& stride, const Dims& padding, const Dims& extra,
             const Dims& dilation) { return conv_transpose<2>(x, weight, bias, stride, padding, extra, 1, dilation); });
}

}  // namespace penlight::impl
