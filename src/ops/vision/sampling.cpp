#include <algorithm>
#include <cmath>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/linalg/matmul.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// An int64 position to read for each result, and its weight there.
struct Tap {
  Tensor position;
  Tensor weight;
};
using Taps = std::vector<Tap>;

// What is outside the dimension, NaN included, has no weight.
Tap tap_at(const Tensor& place, const Term& weight, int64_t size) {
  const Tensor inside = (place >= 0) & (place <= size - 1);
  return {cast(where(inside, place, 0), DType::Int64), where(inside, weight.as(place.dtype()), 0)};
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
    for (const Tap& b : inner) taps.push_back({a.position * size + b.position, a.weight * b.weight});
  }
  return taps;
}

// The weighted sum of pixels of `images` [N,C,...], whose positions count through the whole batch. The channels are
// the result's second dimension.
Tensor blend(const Tensor& images, const Taps& taps) {
  const Tensor pixels = flatten(movedim(images, 1, -1), 0, -2);
  Tensor total;
  for (const Tap& tap : taps) {
    const Tensor read = unflatten(index_select(pixels, 0, flatten(tap.position)), 0, tap.position.sizes());
    const Tensor part = read * unsqueeze(tap.weight, -1);
    total = total.defined() ? total + part : part;
  }
  return contiguous(movedim(total, -1, 1));
}

// The numbers are PyTorch's.
constexpr int64_t kNearest = 1;
constexpr int64_t kZeros = 0;
constexpr int64_t kReflection = 2;

// From [-1, 1] to pixels.
Tensor to_pixels(const Tensor& coordinate, int64_t size, int64_t padding, bool align_corners) {
  const auto span = static_cast<double>(align_corners ? size - 1 : size);
  const double edge = align_corners ? 0 : -0.5;
  Tensor place = (coordinate + 1) * (span / 2);
  if (padding == kReflection && span > 0) place = span - abs(binary(ElementOp::Remainder, place, 2 * span) - span);
  return padding == kZeros ? place + edge : clamp(place + edge, 0, size - 1);
}

Tensor grid_sampler(const Tensor& input, const Tensor& grid, int64_t interpolation, int64_t padding,
                    bool align_corners) {
  const int spatial = input.rank() - 2;
  require((spatial == 2 || spatial == 3) && grid.rank() == input.rank() && grid.size(-1) == spatial &&
              grid.size(0) == input.size(0),
          "the grid {} does not fit the input {}", grid, input);
  require(padding >= kZeros && padding <= kReflection, "there is no padding mode {}", padding);
  if (interpolation < 0 || interpolation > kNearest) {
    fail_with_hint(ErrorCode::Unsupported, "use the mode 'bilinear' or 'nearest'",
                   "interpolation mode {} is not supported", interpolation);
  }
  const Tensor x = widen_floats(input);
  Taps taps = {{along(iota(x.size(0)), 0, spatial + 1), literal(1, x.dtype())}};
  for (int i = 0; i < spatial; ++i) {
    const int64_t size = x.size(2 + i);
    const Tensor place = to_pixels(cast(select(grid, -1, spatial - 1 - i), x.dtype()), size, padding, align_corners);
    taps = cross(
        taps,
        interpolation == kNearest ? Taps{tap_at(unary(ElementOp::Round, place), 1, size)} : linear_taps(place, size),
        size);
  }
  return cast(blend(x, taps), input.dtype());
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

// Along one dimension of the regions, as [regions, bins]: the taps that average the samples in each bin.
Taps bin_taps(const Tensor& low, const Tensor& high, int64_t bins, int64_t size, int64_t sampling_ratio, bool aligned) {
  const Tensor width = (aligned ? high - low : maximum(high - low, 1)) / bins;
  const Tensor samples = sampling_ratio > 0 ? literal(sampling_ratio, low.dtype()) : unary(ElementOp::Ceil, width);
  const int64_t most = sampling_ratio > 0 ? sampling_ratio : item(reduce(samples, Reduction::Max, {}, false)).to_int();
  if (most > kMaxSamples)
    fail(ErrorCode::Unsupported, "at most {} samples across a bin are supported, got {}", kMaxSamples, most);
  const Tensor start = low + iota(bins) * width;
  Taps taps;
  for (int64_t i = 0; i < std::max<int64_t>(most, 1); ++i) {
    const Tensor place = start + (static_cast<double>(i) + 0.5) * width / samples;
    const Tensor share = where((place >= -1) & (place <= size) & (samples > i), 1 / samples, 0);
    for (const Tap& tap : linear_taps(clamp(place, 0, size - 1), size))
      taps.push_back({tap.position, tap.weight * share});
  }
  return taps;
}

Tensor roi_align(const Tensor& input, const Tensor& rois, double scale, int64_t height, int64_t width,
                 int64_t sampling_ratio, bool aligned) {
  require(input.rank() == 4 && rois.rank() == 2 && rois.size(1) == 5,
          "expected images [N,C,H,W] and regions [K,5], got {} and {}", input, rois);
  if (rois.size(0) == 0) return full({0, input.size(1), height, width}, 0, input.dtype());
  const Tensor x = widen_floats(input);
  const Tensors corners = split_evenly(cast(narrow(rois, 1, 1, 4), x.dtype()) * scale - (aligned ? 0.5 : 0), 4, 1);
  Taps taps = {{along(cast(select(rois, 1, 0), DType::Int64), 0, 3), literal(1, x.dtype())}};
  for (const int dim : {2, 3}) {
    Taps next =
        bin_taps(corners[3 - dim], corners[5 - dim], dim == 2 ? height : width, x.size(dim), sampling_ratio, aligned);
    for (Tap& tap : next) tap = {unsqueeze(tap.position, 4 - dim), unsqueeze(tap.weight, 4 - dim)};
    taps = cross(taps, next, x.size(dim));
  }
  return cast(blend(x, taps), input.dtype());
}

// From [N,C,H,W] to [N, C * kH * kW, windows].
Tensor im2col(const Tensor& self, const Dims& kernel, const Dims& dilation, const Dims& padding, const Dims& stride) {
  require(self.rank() == 3 || self.rank() == 4, "expected an input with 3 or 4 dimensions, got {}", self);
  Tensor x = self;
  for (int i = 0; i < 2; ++i) {
    const int64_t pad = per_dimension(padding, 2, "padding")[i];
    const int64_t taps = per_dimension(kernel, 2, "kernel_size")[i];
    const Window window{per_dimension(stride, 2, "stride")[i], per_dimension(dilation, 2, "dilation")[i], pad, pad};
    const int dim = self.rank() - 2 + i;
    window.output_size(x.size(dim), taps);  // For its checks.
    x = slice(unfold(pad_dim(x, dim, pad, pad), dim, (taps - 1) * window.dilation + 1, window.stride), -1, {}, {},
              window.dilation);
  }
  return flatten(flatten(copy_of(transpose(transpose(x, -4, -2), -3, -1)), -2, -1), -4, -2);
}

Tensor col2im(const Tensor& self, const Dims& output, const Dims& kernel, const Dims& dilation, const Dims& padding,
              const Dims& stride) {
  require(self.rank() == 2 || self.rank() == 3, "expected an input with 2 or 3 dimensions, got {}", self);
  const Dims plane = per_dimension(output, 2, "output_size");
  // Each pixel's position, from 1, tells where the columns go. The padding lands on 0, which is cut off.
  const int64_t count = numel(plane);
  const Tensor targets = im2col(reshape(iota(count) + 1, concat({1}, plane)), kernel, dilation, padding, stride);
  require(self.size(-1) == targets.size(1) && self.size(-2) % targets.size(0) == 0,
          "the input {} does not hold {} windows of {} elements", self, targets.size(1), targets.size(0));
  const Tensor columns = flatten(unflatten(self, -2, {self.size(-2) / targets.size(0), targets.size(0)}), -2, -1);
  const Tensor zeros = repeated(0, concat(columns.sizes().slice(0, self.rank() - 1), {count + 1}), self.dtype());
  return contiguous(
      unflatten(narrow(index_update(zeros, -1, flatten(targets), columns, true), -1, 1, count), -1, plane));
}

}  // namespace

void add_sampling(Registry& ops) {
  ops.add(
      "aten::grid_sampler(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> "
      "Tensor",
      grid_sampler);
  ops.add("aten::affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor", affine_grid);
  constexpr std::string_view kWindow = "int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride";
  ops.add(fmt::format("aten::im2col(Tensor self, {}) -> Tensor", kWindow), im2col);
  ops.add(fmt::format("aten::col2im(Tensor self, SymInt[2] output_size, {}) -> Tensor", kWindow), col2im);
  ops.add(
      "torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt "
      "pooled_width, int sampling_ratio, bool aligned) -> Tensor",
      roi_align);
}

}  // namespace penlight::impl
