#include "ops/layers/pooling.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/function_ref.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// Applies a 2-D pooling to the last `spatial` dimensions. `pool_planes(images, i, j)` pools [N,C,H,W] whose height
// and width are the spatial dimensions `i` and `j`; an index of -1 is a dimension to leave alone. Maxima and averages
// over a box separate, so a volume is pooled in two steps.
Tensor pool_spatially(const Tensor& self, int spatial, FunctionRef<Tensor(const Tensor&, int, int)> pool_planes) {
  require(self.rank() == spatial + 1 || self.rank() == spatial + 2,
          "expected an input with {} or {} dimensions, got {}", spatial + 1, spatial + 2, self);
  if (self.rank() == spatial + 1)
    return squeeze(contiguous(pool_spatially(unsqueeze(self, 0), spatial, pool_planes)), 0);
  const Tensor x = is_integer(self.dtype()) ? cast(self, DType::Float64) : widen_floats(self);
  if (spatial == 1) return cast(squeeze(pool_planes(unsqueeze(x, 2), -1, 0), 2), self.dtype());
  if (spatial == 2) return like_image(pool_planes(x, 0, 1), self);
  const Tensor planes = pool_planes(flatten(x, 1, 2), 1, 2);
  const Tensor columns = flatten(unflatten(planes, 1, {x.size(1), x.size(2)}), 3, 4);
  return like_image(unflatten(pool_planes(columns, 0, -1), 3, planes.sizes().slice(2, 4)), self);
}

struct Geometry {
  Geometry(int spatial, const Dims& kernels, const Dims& strides, const Dims& paddings, const Dims& dilations)
      : kernel(per_dimension(kernels, spatial, "kernel_size")),
        stride(per_dimension(strides.empty() ? kernels : strides, spatial, "stride")),
        padding(per_dimension(paddings, spatial, "padding")),
        dilation(per_dimension(dilations, spatial, "dilation")) {
    for (int i = 0; i < spatial; ++i) {
      require(padding[i] <= kernel[i] / 2, "the padding {} must be at most half of the kernel {}", padding, kernel);
    }
  }

  Dims kernel;
  Dims stride;
  Dims padding;
  Dims dilation;
};

Tensor pool(const Tensor& self, Pool::Kind kind, const Geometry& g, bool ceil_mode) {
  const auto size = [&](int i) { return i < 0 ? 1 : g.kernel[i]; };
  const auto window = [&](int i) {
    return i < 0 ? Window{} : Window{g.stride[i], g.dilation[i], g.padding[i], g.padding[i]};
  };
  return pool_spatially(self, g.kernel.size(), [&](const Tensor& images, int i, int j) {
    return record(Pool{kind, {size(i), size(j)}, {window(i), window(j)}, ceil_mode ? 1 : 0}, {images});
  });
}

template <int kSpatial>
Tensor max_pool(const Tensor& self, const Dims& kernel, const Dims& stride, const Dims& padding, const Dims& dilation,
                bool ceil_mode) {
  return pool(self, Pool::Kind::Max, {kSpatial, kernel, stride, padding, dilation}, ceil_mode);
}

// The positions within each plane that a window holds, as [outputs..., window]. Places in the padding repeat a place
// inside the window, which can't change its first maximum.
Tensor window_positions(const Dims& input, const Dims& output, const Geometry& g) {
  const int spatial = input.size();
  Tensor positions = literal(0, DType::Int64);
  for (int i = 0; i < spatial; ++i) {
    const Tensor start = along(iota(output[i]) * g.stride[i] - g.padding[i], i, 2 * spatial);
    const Tensor place = start + along(iota(g.kernel[i]) * g.dilation[i], spatial + i, 2 * spatial);
    const Tensor first = where(start < 0, binary(ElementOp::Remainder, start, g.dilation[i]), start);
    const Tensor last = input[i] - 1 - binary(ElementOp::Remainder, input[i] - 1 - start, g.dilation[i]);
    positions = positions * input[i] + clamp(place, first, last);
  }
  return flatten(positions, spatial, -1);
}

// The same for windows that tile the input, where the shorter ones repeat their last place.
Tensor adaptive_positions(const Dims& input, const Dims& output) {
  const int spatial = input.size();
  Tensor positions = literal(0, DType::Int64);
  for (int i = 0; i < spatial; ++i) {
    const int64_t count = std::max<int64_t>(output[i], 1);
    const Tensor edge = along(iota(output[i]) * input[i], i, 2 * spatial);
    const Tensor place =
        binary(ElementOp::Div, edge, count) + along(iota(ceil_div(input[i], count) + 1), spatial + i, 2 * spatial);
    positions = positions * input[i] + minimum(place, binary(ElementOp::Div, edge + (input[i] - 1), count));
  }
  return flatten(positions, spatial, -1);
}

Dims last_sizes(const Tensor& x, int count) { return x.sizes().slice(x.rank() - count, x.rank()); }

// `values`, with the position in its plane of `self` from which each came.
TensorPair with_indices(const Tensor& self, const Tensor& values, const Tensor& positions) {
  const Tensor planes = flatten(self, 1 - positions.rank(), -1);
  const auto read_at = [&](const Tensor& places) {
    return unflatten(index_select(planes, -1, flatten(places)), -1, places.sizes());
  };
  const Dims order = values.view().memory_order();
  // A short window is no row worth searching. Its first place that holds the maximum is the least such place.
  constexpr int64_t kShortWindow = 16;
  if (positions.size(-1) <= kShortWindow && self.dtype() == DType::Float32 && planes.size(-1) <= 1 << 24) {
    const int dim = -positions.rank();
    const Tensor places = contiguous(movedim(positions, -1, dim));
    const Tensor windows = read_at(places);
    const Tensor numbers = cast(places, DType::Float32);
    const Tensor found =
        where(eq(windows, windows), where(eq(windows, unsqueeze(contiguous(values), dim)), numbers, INFINITY), numbers);
    return {values, in_order(cast(reduce(found, Reduction::Min, Dims{dim}, false), DType::Int64), order)};
  }
  const Tensor windows = read_at(positions);
  const Tensor indices = gather(expand(positions, windows.sizes()), -1, first_extreme(windows, -1, true));
  return {values, in_order(squeeze(indices, -1), order)};
}

template <int kSpatial>
TensorPair max_pool_with_indices(const Tensor& self, const Dims& kernel, const Dims& stride, const Dims& padding,
                                 const Dims& dilation, bool ceil_mode) {
  const Geometry geometry(kSpatial, kernel, stride, padding, dilation);
  const Tensor values = pool(self, Pool::Kind::Max, geometry, ceil_mode);
  return with_indices(self, values,
                      window_positions(last_sizes(self, kSpatial), last_sizes(values, kSpatial), geometry));
}

template <int kSpatial, class... Settings>
Tensor max_unpool(const Tensor& self, const Tensor& indices, const Dims& output_size, Settings... /*settings*/) {
  const int outer = self.rank() - kSpatial;
  require((outer == 1 || outer == 2) && indices.sizes() == self.sizes(),
          "expected an input with {} or {} dimensions and indices of its shape, got {} and {}", kSpatial + 1,
          kSpatial + 2, self, indices);
  const Dims plane = per_dimension(output_size, kSpatial, "output_size");
  const Tensor zeros = repeated(0, concat(self.sizes().slice(0, outer), {numel(plane)}), self.dtype());
  const Tensor filled = record(Scatter{outer}, {zeros, flatten(indices, outer, -1), flatten(self, outer, -1)});
  return like_image(unflatten(filled, -1, plane), self);
}

// Each plane has a sample in [0, 1) for each dimension, which shifts where the windows start.
template <int kSpatial>
TensorPair fractional_max_pool(const Tensor& self, const Dims& kernel_size, const Dims& output_size,
                               const Tensor& samples) {
  const int outer = self.rank() - kSpatial;
  require((outer == 1 || outer == 2) && samples.rank() == 3, "the input {} and the samples {} do not fit together",
          self, samples);
  const Dims kernel = per_dimension(kernel_size, kSpatial, "kernel_size");
  const Dims output = per_dimension(output_size, kSpatial, "output_size");
  const Dims planes = self.sizes().slice(0, outer);
  const Tensor shifts = outer == 2 ? narrow(samples, 0, 0, planes[0]) : select(samples, 0, 0);
  const int rank = outer + 2 * kSpatial;
  Tensor positions = literal(0, DType::Int64);
  for (int i = 0; i < kSpatial; ++i) {
    const int64_t room = self.size(outer + i) - std::max<int64_t>(kernel[i], 0);
    require(kernel[i] > 0 && output[i] > 0 && output[i] - 1 <= room, "the kernel {} and the output {} do not fit {}",
            kernel, output, self);
    const Tensor shift =
        reshape(select(shifts, -1, kSpatial == 2 ? 1 - i : i), concat(planes, Dims::filled(2 * kSpatial, 1)));
    const Tensor index = along(iota(output[i]), outer + i, rank);
    const double step = static_cast<double>(room) / static_cast<double>(std::max<int64_t>(output[i] - 1, 1));
    const Tensor start = cast((index + shift) * step, DType::Int64) - cast(shift * step, DType::Int64);
    positions = positions * self.size(outer + i) + where(eq(index, output[i] - 1), room, start) +
                along(iota(kernel[i]), outer + kSpatial + i, rank);
  }
  const Tensor windows = flatten(positions, -kSpatial, -1);
  const Tensor values = reshape(gather(flatten(self, outer, -1), -1, flatten(windows, outer, -1)), windows.sizes());
  const Tensor best = first_extreme(values, -1, true);
  return {squeeze(gather(values, -1, best), -1), squeeze(gather(windows, -1, best), -1)};
}

template <int kSpatial>
Tensor avg_pool(const Tensor& self, const Dims& kernel, const Dims& stride, const Dims& padding, bool ceil_mode,
                bool count_include_pad, OptionalInt divisor) {
  const Geometry g(kSpatial, kernel, stride, padding, {1});
  if (is_integer(self.dtype())) {
    // A whole average may come out a rounding below its value, which truncating would make a whole step.
    const Tensor average =
        avg_pool<kSpatial>(cast(self, DType::Float64), kernel, stride, padding, ceil_mode, count_include_pad, divisor);
    return cast(average + unary(ElementOp::Sign, average) * 1e-7, self.dtype());
  }
  const Tensor x = widen_floats(self);
  if (!divisor) {
    return cast(pool(x, count_include_pad ? Pool::Kind::AverageWithPadding : Pool::Kind::Average, g, ceil_mode),
                self.dtype());
  }
  require(*divisor != 0, "the divisor must not be 0");
  Tensor total = pool(x, Pool::Kind::AverageWithPadding, g, ceil_mode);
  for (int i = 0; i < kSpatial; ++i) {
    const int dim = x.rank() - kSpatial + i;
    const Tensor counted = minimum(x.size(dim) + 2 * g.padding[i] - iota(total.size(dim)) * g.stride[i], g.kernel[i]);
    total = total * along(counted, dim, x.rank());
  }
  return cast(total / *divisor, self.dtype());
}

Tensor avg_pool1d(const Tensor& self, const Dims& kernel, const Dims& stride, const Dims& padding, bool ceil_mode,
                  bool count_include_pad) {
  return avg_pool<1>(self, kernel, stride, padding, ceil_mode, count_include_pad, {});
}

Tensor adaptive_pool(const Tensor& self, int spatial, const Dims& output_size, bool maximum) {
  const Dims output = per_dimension(output_size, spatial, "output_size");
  return pool_spatially(self, spatial, [&](const Tensor& images, int i, int j) {
    const AdaptivePool primitive{{i < 0 ? 1 : output[i], j < 0 ? images.size(3) : output[j]}, maximum ? 1 : 0};
    return record(primitive, {images});
  });
}

template <int kSpatial>
Tensor adaptive_avg_pool(const Tensor& self, const Dims& output_size) {
  return cast(adaptive_pool(widen_floats(self), kSpatial, output_size, false), self.dtype());
}

template <int kSpatial>
TensorPair adaptive_max_pool(const Tensor& self, const Dims& output_size) {
  const Tensor values = adaptive_pool(self, kSpatial, output_size, true);
  return with_indices(self, values, adaptive_positions(last_sizes(self, kSpatial), last_sizes(values, kSpatial)));
}

std::string window_parameters(int spatial) {
  return fmt::format("Tensor self, int[{0}] kernel_size, int[{0}] stride=[], int[{0}] padding=0", spatial);
}

std::string max_pool_parameters(int spatial) {
  return fmt::format("{}, int[{}] dilation=1, bool ceil_mode=False", window_parameters(spatial), spatial);
}

template <int kSpatial>
void add_pools_of(Registry& ops) {
  ops.add(fmt::format("aten::max_pool{}d({}) -> Tensor", kSpatial, max_pool_parameters(kSpatial)), max_pool<kSpatial>);
  const std::string average = fmt::format("aten::avg_pool{}d({}, bool ceil_mode=False, bool count_include_pad=True",
                                          kSpatial, window_parameters(kSpatial));
  if constexpr (kSpatial == 1) {
    ops.add(average + ") -> Tensor", avg_pool1d);
  } else {
    ops.add(average + ", int? divisor_override=None) -> Tensor", avg_pool<kSpatial>);
  }
  ops.add(fmt::format("aten::adaptive_avg_pool{0}d(Tensor self, int[{0}] output_size) -> Tensor", kSpatial),
          adaptive_avg_pool<kSpatial>);
}

template <int kSpatial>
void add_pools_with_indices_of(Registry& ops) {
  ops.add(
      fmt::format("aten::max_pool{}d_with_indices({}) -> (Tensor, Tensor)", kSpatial, max_pool_parameters(kSpatial)),
      max_pool_with_indices<kSpatial>);
  if constexpr (kSpatial > 1) {
    ops.add(fmt::format("aten::fractional_max_pool{0}d(Tensor self, int[{0}] kernel_size, int[{0}] output_size, Tensor "
                        "random_samples) -> (Tensor, Tensor)",
                        kSpatial),
            fractional_max_pool<kSpatial>);
  }
  ops.add(fmt::format("aten::adaptive_max_pool{0}d(Tensor self, int[{0}] output_size) -> (Tensor, Tensor)", kSpatial),
          adaptive_max_pool<kSpatial>);
}

}  // namespace

Tensor places_of_maxima(const Pool& pool, const Tensor& images, const Tensor& maxima) {
  const auto both = [&](int64_t Window::*member) { return Dims{pool.window[0].*member, pool.window[1].*member}; };
  const Geometry geometry(2, Dims(pool.kernel), both(&Window::stride), both(&Window::pad_before),
                          both(&Window::dilation));
  return std::get<1>(
      with_indices(images, maxima, window_positions(last_sizes(images, 2), last_sizes(maxima, 2), geometry)));
}

Tensor places_of_maxima(const AdaptivePool& pool, const Tensor& images, const Tensor& maxima) {
  return std::get<1>(with_indices(images, maxima, adaptive_positions(last_sizes(images, 2), Dims(pool.output))));
}

Tensor avg_pool_rows(const Tensor& self, int64_t kernel, int64_t stride, int64_t padding, bool ceil_mode,
                     bool count_include_pad, OptionalInt divisor) {
  return avg_pool<1>(self, {kernel}, {stride}, {padding}, ceil_mode, count_include_pad, divisor);
}

Tensor adaptive_avg_pool_rows(const Tensor& self, int64_t output_size) {
  return adaptive_avg_pool<1>(self, {output_size});
}

void add_pooling(Registry& ops) {
  add_pools_of<1>(ops);
  add_pools_of<2>(ops);
  add_pools_of<3>(ops);
}

void add_pooling_with_indices(Registry& ops) {
  add_pools_with_indices_of<1>(ops);
  add_pools_with_indices_of<2>(ops);
  add_pools_with_indices_of<3>(ops);
  ops.add("aten::max_unpool2d(Tensor self, Tensor indices, SymInt[2] output_size) -> Tensor", &max_unpool<2>);
  ops.add(
      "aten::max_unpool3d(Tensor self, Tensor indices, SymInt[3] output_size, int[3] stride, int[3] padding) -> Tensor",
      &max_unpool<3, Unused, Unused>);
}

}  // namespace penlight::impl
