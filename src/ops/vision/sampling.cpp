#include <algorithm>
#include <cmath>

#include "graph/history.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/fused/fused.h"
#include "ops/indexing/indexing.h"
#include "ops/layers/convolution.h"
#include "ops/linalg/matmul.h"
#include "ops/quantized/affine.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// An int64 position for each result, its weight there, and whether it is read at all. A weight of 0 could not say that,
// since the pixel may be NaN or infinite.
struct Tap {
  Tensor position;
  Tensor weight;
  Tensor is_read = literal(true, DType::Bool);
};
using Taps = std::vector<Tap>;

// What is outside the dimension, NaN included, is not read.
Tap tap_at(const Tensor& place, const Term& weight, int64_t size) {
  const Tensor inside = (place >= 0) & (place <= size - 1);
  return {cast(where(inside, place, 0), DType::Int64), weight.as(place.dtype()), inside};
}

Taps linear_taps(const Tensor& place, int64_t size) {
  const Tensor low = unary(ElementOp::Floor, place);
  const Tensor fraction = place - low;
  return {tap_at(low, 1 - fraction, size), tap_at(low + 1, fraction, size)};
}

// Extends taps over some dimensions by those of the next.
Taps cross(const Taps& outer, const Taps& inner, int64_t size) {
  Taps taps;
  for (const Tap& a : outer) {
    for (const Tap& b : inner)
      taps.push_back({a.position * size + b.position, a.weight * b.weight, a.is_read & b.is_read});
  }
  return taps;
}

// The weighted sum of pixels of `images` [N,C,...], whose positions count through the whole batch. The channels are
// the result's second dimension. With `weighs_zeros`, a tap that is not read counts as a pixel of 0, and so still
// passes on a weight that is NaN.
Tensor blend(const Tensor& images, const Taps& taps, bool weighs_zeros = false) {
  // Many channels are copied as runs, and a few are better taken plane by plane.
  const bool is_planar = images.size(1) < 8;
  const int64_t dim = is_planar ? 1 : 0;
  const Tensor pixels =
      is_planar ? flatten(movedim(images, 1, 0), 1, -1) : flatten(contiguous(movedim(images, 1, -1)), 0, -2);
  Dims sizes;
  for (const Tap& tap : taps) {
    for (const Tensor& part : {tap.position, tap.weight, tap.is_read}) sizes = broadcast_shapes(sizes, part.sizes());
  }
  Tensors positions;
  Tensors weights;
  for (const Tap& tap : taps) {
    positions.push_back(flatten(expand(where(tap.is_read, tap.position, pixels.size(dim)), sizes)));
    weights.push_back(flatten(expand(weighs_zeros ? tap.weight : where(tap.is_read, tap.weight, 0), sizes)));
  }
  const Tensor total =
      record_fused(Resample{dim, weighs_zeros ? 0 : 1},
                   {weighs_zeros ? pad_dim(pixels, dim, 0, 1) : pixels, stack(positions, 0), stack(weights, 0)});
  return contiguous(movedim(unflatten(total, dim, sizes), is_planar ? 0 : -1, 1));
}

// The numbers are PyTorch's.
constexpr int64_t kBilinear = 0;
constexpr int64_t kNearest = 1;
constexpr int64_t kBicubic = 2;
constexpr int64_t kZeros = 0;
constexpr int64_t kReflection = 2;

// One dimension of an image, as `grid_sample` sees it.
struct Extent {
  Extent(int64_t pixels, int64_t padding_mode, bool align_corners, bool is_of_volume)
      : size(pixels),
        padding(padding_mode),
        span(static_cast<double>(align_corners ? size - 1 : size)),
        edge(align_corners ? 0 : -0.5),
        for_nan(is_of_volume ? size - 1 : 0) {}

  // Where a place, in pixels from the edge, is read.
  Tensor read_at(Tensor from_edge) const {
    if (padding == kReflection && span > 0)
      from_edge = span - abs(binary(ElementOp::Remainder, from_edge, 2 * span) - span);
    Tensor place = from_edge + edge;
    if (padding == kZeros) return place;
    place = where(ne(place, place), for_nan, place);
    // As in PyTorch, a place right on the border has no gradient.
    return is_tracked(place) ? where(place <= 0, 0, where(place >= size - 1, size - 1, place))
                             : clamp(place, 0, size - 1);
  }

  Tensor distance_of(const Tensor& coordinate) const { return (coordinate + 1) * (span / 2); }

  Taps taps(const Tensor& coordinate, int64_t interpolation) const {
    const Tensor from_edge = distance_of(coordinate);
    if (interpolation == kNearest) return {tap_at(unary(ElementOp::Round, read_at(from_edge)), 1, size)};
    if (interpolation != kBicubic) return linear_taps(read_at(from_edge), size);
    const Tensor place = from_edge + edge;
    const Tensor low = unary(ElementOp::Floor, place);
    Taps cubic;
    for (int offset = -1; offset <= 2; ++offset) {
      const Tensor pixel = low + offset;
      const Tensor x = abs(place - low - offset);
      const Tensor weight =
          offset == 0 || offset == 1 ? (1.25 * x - 2.25) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.75;
      cubic.push_back(tap_at(read_at(pixel - edge), weight, size));
    }
    return cubic;
  }

  int64_t size;
  int64_t padding;
  double span;
  double edge;
  int64_t for_nan;  // Where PyTorch's clipping leaves a NaN.
};

Tensor grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation, int64_t padding,
                    bool align_corners) {
  const int spatial = input.rank() - 2;
  require((spatial == 2 || spatial == 3) && grid.rank() == input.rank() && grid.size(-1) == spatial &&
              grid.size(0) == input.size(0),
          "the grid {} does not fit the input {}", grid, input);
  require(padding >= kZeros && padding <= kReflection, "there is no padding mode {}", padding);
  require(interpolation >= 0 && interpolation <= kBicubic, "there is no interpolation mode {}", interpolation);
  const Tensor x = widen_floats(input);
  if (spatial == 2 && interpolation == kBilinear) {
    const auto places = [&](int dim) {
      const Extent extent(x.size(2 + dim), padding, align_corners, false);
      return flatten(extent.read_at(extent.distance_of(cast(select(grid, -1, 1 - dim), x.dtype()))), 1);
    };
    const Tensor samples = record_fused(Sample{}, {x, places(0), places(1)});
    return contiguous(cast(unflatten(samples, 2, grid.sizes().slice(1, 3)), input.dtype()));
  }
  Taps taps = {{along(iota(x.size(0)), 0, spatial + 1), literal(1, x.dtype())}};
  for (int i = 0; i < spatial; ++i) {
    const int64_t size = x.size(2 + i);
    const Tensor coordinate = cast(select(grid, -1, spatial - 1 - i), x.dtype());
    taps = cross(taps, Extent(size, padding, align_corners, spatial == 3).taps(coordinate, interpolation), size);
  }
  return cast(blend(x, taps, spatial == 2), input.dtype());
}

Tensor affine_grid(const Tensor& theta, const Dims& sizes, bool align_corners) {
  const int spatial = sizes.size() - 2;
  require((spatial == 2 || spatial == 3) && theta.sizes() == Dims{sizes[0], spatial, spatial + 1},
          "the matrices {} do not fit an output of shape {}", theta, sizes);
  const Dims extent = sizes.slice(2, sizes.size());
  const Tensor matrices = widen_floats(theta);
  Tensors columns;
  for (int i = spatial - 1; i >= 0; --i) {
    const Tensor centred = cast(iota(extent[i]) * 2 - (extent[i] - 1), matrices.dtype());
    columns.push_back(
        expand(along(centred / std::max<int64_t>(extent[i] - (align_corners ? 1 : 0), 1), i, spatial), extent));
  }
  columns.push_back(repeated(1, extent, matrices.dtype()));
  const Tensor points = flatten(stack(columns, -1), 0, -2);
  return cast(unflatten(matmul(points, transpose(matrices, 1, 2)), 1, extent), theta.dtype());
}

// More samples in a bin than this would put millions of nodes on the tape.
constexpr int64_t kMaxSamples = 128;

// Along one dimension of the regions, as [regions, bins]: the taps that average the samples in each bin. One that lies
// off the picture has no weight, and the position `outside`.
Taps bin_taps(const Tensor& low, const Tensor& high, int64_t bins, int64_t size, int64_t sampling_ratio, bool aligned,
              int64_t outside) {
  const Tensor width = (aligned ? high - low : maximum(high - low, 1)) / bins;
  const Tensor samples = sampling_ratio > 0 ? literal(sampling_ratio, low.dtype()) : unary(ElementOp::Ceil, width);
  const int64_t most = sampling_ratio > 0 ? sampling_ratio : item(reduce(samples, Reduction::Max, {}, false)).to_int();
  if (most > kMaxSamples)
    fail(ErrorCode::Unsupported, "at most {} samples across a bin are supported, got {}", kMaxSamples, most);
  const Tensor start = low + iota(bins) * width;
  Taps taps;
  for (int64_t i = 0; i < std::max<int64_t>(most, 1); ++i) {
    const Tensor place = start + (static_cast<double>(i) + 0.5) * width / samples;
    const Tensor is_read = expand(samples > i, place.sizes());
    const Tensor counts = (place >= -1) & (place <= size) & is_read;
    for (const Tap& tap : linear_taps(clamp(place, 0, size - 1), size)) {
      taps.push_back({where(counts, where(tap.is_read, tap.position, size - 1), outside),
                      where(counts, tap.weight / samples, 0), is_read});
    }
  }
  return taps;
}

void require_regions(const Tensor& input, const Tensor& rois) {
  require(input.rank() == 4 && rois.rank() == 2 && rois.size(1) == 5,
          "expected images [N,C,H,W] and regions [K,5], got {} and {}", input, rois);
}

// As [regions, 1, 1]. It goes through a gather, which refuses the number of a picture that is not there.
Tensor pictures_of(const Tensor& rois, int64_t count) {
  return along(index_select(iota(count), 0, cast(select(rois, 1, 0), DType::Int64)), 0, 3);
}

// For [regions, bins down, bins across] in the picture `image` of `x`. A sample off the picture lies before it.
Taps region_taps(const Tensor& x, const Tensor& image, const Tensor& rois, double scale, const Dims& bins,
                 int64_t sampling_ratio, bool aligned) {
  const Tensors corners =
      split_evenly(cast(narrow(rois.detached(), 1, 1, 4), x.dtype()) * scale - (aligned ? 0.5 : 0), 4, 1);
  Taps taps = {{image, literal(1, x.dtype())}};
  for (const int dim : {2, 3}) {
    Taps next = bin_taps(corners[3 - dim], corners[5 - dim], bins[dim - 2], x.size(dim), sampling_ratio, aligned,
                         -x.size(2) * x.size(3));
    for (Tap& tap : next) {
      for (Tensor* part : {&tap.position, &tap.weight, &tap.is_read}) *part = unsqueeze(*part, 4 - dim);
    }
    taps = cross(taps, next, x.size(dim));
  }
  return taps;
}

Tensor roi_align(const Tensor& input, const Tensor& rois, double scale, int64_t height, int64_t width,
                 int64_t sampling_ratio, bool aligned) {
  require_regions(input, rois);
  if (rois.size(0) == 0) return full({0, input.size(1), height, width}, 0, input.dtype());
  const Tensor x = widen_floats(input);
  const Tensor image = pictures_of(rois, x.size(0));
  Taps taps = region_taps(x, image, rois, scale, {height, width}, sampling_ratio, aligned);
  // For a sample off the picture, torchvision reads the first pixel.
  for (Tap& tap : taps) tap.position = maximum(tap.position, image * (x.size(2) * x.size(3)));
  return cast(blend(x, taps), input.dtype());
}

// Each bin reads channels of its own, which are a picture of their own here. The second result names them.
TensorPair position_sensitive_roi_align(const Tensor& input, const Tensor& rois, double scale, int64_t height,
                                        int64_t width, int64_t sampling_ratio) {
  require_regions(input, rois);
  const int64_t bins = numel({height, width});
  require(bins > 0 && input.size(1) % bins == 0, "the channels of {} do not divide among {} bins", input, bins);
  const Dims sizes = {rois.size(0), input.size(1) / bins, height, width};
  const Tensor channels = copy_of(expand(reshape(cast(iota(input.size(1)), DType::Int32), sizes.slice(1, 4)), sizes));
  if (rois.size(0) == 0) return {full(sizes, 0, input.dtype()), channels};
  const Tensor x = flatten(transpose(unflatten(widen_floats(input), 1, {sizes[1], bins}), 1, 2), 0, 1);
  const Tensor image = pictures_of(rois, input.size(0)) * bins + reshape(iota(bins), {height, width});
  Taps taps = region_taps(x, image, rois, scale, {height, width}, sampling_ratio, true);
  // A bin with no sample has the mean 0 / 0.
  const Tensor has_samples = unsqueeze(taps.front().is_read, 1);
  for (Tap& tap : taps) tap.is_read = tap.is_read & (tap.position >= image * (x.size(2) * x.size(3)));
  return {cast(where(has_samples, blend(x, taps), NAN), input.dtype()), channels};
}

// On the integers of quantized tensors. The result has the scale of the input.
Tensor quantized_roi_align(const Tensor& input, const Tensor& rois, double input_scale, int64_t input_zero_point,
                           double rois_scale, int64_t rois_zero_point, double scale, int64_t height, int64_t width,
                           int64_t sampling_ratio, bool aligned) {
  require_regions(input, rois);
  const Tensor corners = dequantize(narrow(rois, 1, 1, 4), rois_scale, rois_zero_point);
  const Tensor pooled = roi_align(dequantize(input, input_scale, input_zero_point), pad_dim(corners, 1, 1, 0), scale,
                                  height, width, sampling_ratio, aligned);
  return quantize(pooled, input_scale, input_zero_point, range_of(input.dtype()), input.dtype());
}

// Samples the image at each tap's shifted place, and then applies the weights as a 1x1 convolution.
Tensor deform_conv2d(const Tensor& input, const Tensor& weight, const Tensor& offset, const Tensor& mask,
                     const Tensor& bias, int64_t stride_h, int64_t stride_w, int64_t pad_h, int64_t pad_w,
                     int64_t dilation_h, int64_t dilation_w, int64_t groups, int64_t offset_groups, bool use_mask) {
  require(input.rank() == 4 && weight.rank() == 4 && offset_groups > 0 && input.size(1) % offset_groups == 0,
          "the input {} in {} offset groups does not fit the weight {}", input, offset_groups, weight);
  const std::array<Window, 2> windows = {{{stride_h, dilation_h, pad_h, pad_h}, {stride_w, dilation_w, pad_w, pad_w}}};
  const Dims output = {windows[0].output_size(input.size(2), weight.size(2)),
                       windows[1].output_size(input.size(3), weight.size(3))};
  const Dims kernels = {numel({input.size(0), offset_groups}), weight.size(2), weight.size(3)};
  const Dims expected = concat({input.size(0), numel({2, offset_groups, kernels[1], kernels[2]})}, output);
  require(offset.sizes() == expected, "expected offsets of shape {}, got {}", expected, offset);

  const Tensor images =
      flatten(unflatten(widen_floats(input), 1, {offset_groups, input.size(1) / offset_groups}), 0, 1);
  const Tensor shifts = reshape(widen_floats(offset), concat(concat(kernels, {2}), output));
  Taps taps = {{along(iota(kernels[0]), 0, 5),
                use_mask ? reshape(widen_floats(mask), concat(kernels, output)) : literal(1, images.dtype())}};
  for (int i = 0; i < 2; ++i) {
    const Tensor regular = along(iota(kernels[1 + i]) * windows[i].dilation, 1 + i, 5) +
                           along(iota(output[i]) * windows[i].stride - windows[i].pad_before, 3 + i, 5);
    taps = cross(taps, linear_taps(select(shifts, 3, i) + regular, input.size(2 + i)), input.size(2 + i));
  }
  const Tensor columns =
      reshape(blend(images, taps), concat({input.size(0), numel({input.size(1), kernels[1], kernels[2]})}, output));
  const Tensor pointwise = reshape(weight, {weight.size(0), numel(weight.sizes().slice(1, 4)), 1, 1});
  return general_convolution(cast(columns, input.dtype()), pointwise, bias, {1}, {0}, {1}, false, {0}, groups);
}

}  // namespace

Tensor decompose(const Sample& /*sample*/, std::span<const Tensor> operands) {
  const Tensor& x = operands[0];
  Taps taps = {{along(iota(x.size(0)), 0, 2), literal(1, x.dtype())}};
  for (const int dim : {2, 3}) taps = cross(taps, linear_taps(operands[dim - 1], x.size(dim)), x.size(dim));
  return blend(x, taps, true);
}

void add_sampling(Registry& ops) {
  ops.add(
      "aten::grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> "
      "Tensor",
      grid_sampler);
  ops.add("aten::affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor", affine_grid);
  ops.add(
      "torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt "
      "pooled_width, int sampling_ratio, bool aligned) -> Tensor",
      roi_align);
  ops.add(
      "torchvision::ps_roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt "
      "pooled_width, int sampling_ratio) -> (Tensor, Tensor)",
      position_sensitive_roi_align);
  ops.add(
      "torchvision::qroi_align(Tensor input, Tensor rois, float input_scale, int input_zero_point, float rois_scale, "
      "int rois_zero_point, float spatial_scale, SymInt pooled_height, SymInt pooled_width, int sampling_ratio, bool "
      "aligned) -> Tensor",
      quantized_roi_align);
  ops.add(
      "torchvision::deform_conv2d(Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, SymInt "
      "stride_h, SymInt stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h, SymInt dilation_w, SymInt groups, "
      "SymInt offset_groups, bool use_mask) -> Tensor",
      deform_conv2d);
}

}  // namespace penlight::impl
