#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <utility>

#include "core/convert.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/fused/fused.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

enum class Filter : uint8_t { Nearest, NearestExact, Linear, Cubic, SmoothLinear, SmoothCubic, Lanczos };

using ScaleFactor = std::optional<double>;

// One dimension of a resize. For float32, PyTorch places the samples in float32, and which pixel is the nearest
// depends on that rounding.
struct Axis {
  int64_t input;
  int64_t output;
  double factor;  // 0 if none was given.
  bool align_corners;
  bool is_double;

  double rounded(double x) const { return is_double ? x : static_cast<float>(x); }

  // The distance in the input between two outputs.
  double step() const {
    if (align_corners)
      return output > 1 ? rounded(static_cast<double>(input - 1) / static_cast<double>(output - 1)) : 0;
    // Any larger step is past the end after one sample, and could overflow a position.
    return rounded(std::min<double>(factor > 0 ? 1 / factor : static_cast<double>(input) / static_cast<double>(output),
                                    kMaxElements));
  }

  double source(int64_t i) const {
    const auto place = static_cast<double>(i);
    return rounded(align_corners ? step() * place : step() * (place + 0.5) - 0.5);
  }

  int64_t inside(double place) const {
    return static_cast<int64_t>(std::clamp(place, 0.0, static_cast<double>(input - 1)));
  }
};

double cubic(double x, double a) {
  x = std::abs(x);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

double triangle(double x) { return std::max(0.0, 1 - std::abs(x)); }

double lanczos(double x) {
  const double angle = std::numbers::pi * x;
  return x == 0 ? 1 : std::abs(x) < 3 ? 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle) : 0;
}

// For each tap, the position in the input and the weight that each output takes.
struct AxisTaps {
  AxisTaps(int64_t tap_count, int64_t outputs) : count(tap_count) {
    const int64_t size = numel({count, outputs});
    require_room(2 * size * (sizeof(int64_t) + sizeof(double)));  // They are copied into tensors.
    positions.resize(size);
    weights.resize(size);
  }

  void set(int64_t tap, int64_t output, int64_t position, double weight) {
    const int64_t at = tap * (std::ssize(positions) / count) + output;
    positions[at] = position;
    weights[at] = weight;
  }

  int64_t count;
  std::vector<int64_t> positions;
  std::vector<double> weights;
};

AxisTaps nearest_taps(const Axis& axis, double shift) {
  AxisTaps taps(1, axis.output);
  for (int64_t i = 0; i < axis.output; ++i)
    taps.set(0, i, axis.inside(axis.rounded((static_cast<double>(i) + shift) * axis.step())), 1);
  return taps;
}

AxisTaps interpolating_taps(const Axis& axis, bool is_cubic) {
  AxisTaps taps(is_cubic ? 4 : 2, axis.output);
  for (int64_t i = 0; i < axis.output; ++i) {
    const double source = is_cubic ? axis.source(i) : std::max(axis.source(i), 0.0);
    for (int tap = 0; tap < taps.count; ++tap) {
      const double place = std::floor(source) + tap - (is_cubic ? 1 : 0);
      taps.set(tap, i, axis.inside(place), is_cubic ? cubic(place - source, -0.75) : triangle(place - source));
    }
  }
  return taps;
}

// Antialiasing widens the filter by the step, and renormalises it at the edges. A tap past the filter's end
// has the position just after the input, where there is to be a zero.
AxisTaps smoothing_taps(const Axis& axis, Filter filter) {
  const int radius = filter == Filter::Lanczos ? 3 : filter == Filter::SmoothCubic ? 2 : 1;
  const auto shape = [radius](double x) {
    return radius == 3 ? lanczos(x) : radius == 2 ? cubic(x, -0.5) : triangle(x);
  };
  const double stretch = std::max(axis.step(), 1.0);
  const double support = axis.rounded(radius * stretch);
  AxisTaps taps(std::min(static_cast<int64_t>(std::ceil(2 * support)) + 1, axis.input), axis.output);
  std::vector<double> weights(taps.count);
  for (int64_t i = 0; i < axis.output; ++i) {
    const double centre = axis.rounded(axis.step() * (static_cast<double>(i) + 0.5));
    const int64_t first = axis.inside(axis.rounded(centre - support) + 0.5);
    const int64_t last = axis.inside(axis.rounded(centre + support) - 0.5);
    double total = 0;
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const double distance = (static_cast<double>(first + tap) - centre + 0.5) / stretch;
      weights[tap] = first + tap > last ? 0 : shape(distance);
      total += weights[tap];
    }
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      taps.set(tap, i, first + tap > last ? axis.input : first + tap, total == 0 ? 0 : weights[tap] / total);
    }
  }
  return taps;
}

// Bytes are resized in fixed point, as Pillow does. This makes the weights integers, and gives their bits of fraction.
int make_fixed_point(AxisTaps& taps) {
  const int64_t outputs = std::ssize(taps.weights) / taps.count;
  // Taps that an edge has moved onto one pixel are rounded as one.
  for (auto at = std::ssize(taps.weights) - 1; at >= outputs; --at) {
    if (taps.positions[at] == taps.positions[at - outputs]) {
      taps.weights[at - outputs] += std::exchange(taps.weights[at], 0);
    }
  }
  const double largest = std::ranges::max(taps.weights);
  int bits = 1;
  while (bits < 22 && std::round(std::ldexp(largest, bits + 1)) < 0x1p15) ++bits;
  for (double& weight : taps.weights) weight = std::round(std::ldexp(weight, bits));
  return bits;
}

Tensor resize_dim(const Tensor& x, int dim, const Axis& axis, Filter filter) {
  if (filter == Filter::Nearest || filter == Filter::NearestExact) {
    const Tensor nearest = host_vector(nearest_taps(axis, filter == Filter::Nearest ? 0 : 0.5).positions);
    return take_along(x, dim, nearest);
  }
  const bool is_bytes = !is_floating(x.dtype());
  if (axis.input == axis.output && (filter != Filter::Cubic || is_bytes)) return x;
  AxisTaps taps =
      filter >= Filter::SmoothLinear ? smoothing_taps(axis, filter) : interpolating_taps(axis, filter == Filter::Cubic);
  const int bits = is_bytes ? make_fixed_point(taps) : 0;
  const Tensor positions = reshape(host_vector(taps.positions), {taps.count, axis.output});
  const Tensor weights = reshape(cast(host_vector(taps.weights), x.dtype()), positions.sizes());
  const Tensor total = record_fused(Resample{dim, filter >= Filter::SmoothLinear ? 1 : 0}, {x, positions, weights});
  return is_bytes ? clamp(binary(ElementOp::ShiftRight, total + (1 << (bits - 1)), bits), 0, 255) : total;
}

// For these inputs, PyTorch picks a kernel that ignores the factor if a size stays or doubles.
bool snaps_to_whole_factors(const Tensor& self, const Dims& sizes) {
  return (is_channels_last(self) && self.size(1) > 3) || (sizes.size() == 2 && sizes[0] + sizes[1] <= 128);
}

void require_spatial(const Tensor& self, int spatial) {
  require(self.rank() == spatial + 2, "expected an input with a batch, channels and {} more dimensions, got {}",
          spatial, self);
}

Tensor resize(const Tensor& self, Filter filter, const Dims& sizes, bool align_corners,
              std::span<const ScaleFactor> factors) {
  require_spatial(self, static_cast<int>(factors.size()));
  require(sizes.size() == std::ssize(factors) && numel(sizes) > 0 && numel(self.sizes().slice(2, self.rank())) > 0,
          "cannot resize {} to {}", self, sizes);
  const bool is_bytes = self.dtype() == DType::UInt8 && sizes.size() == 2;
  Tensor x = filter < Filter::Linear ? self : is_bytes ? cast(self, DType::Int32) : widen_floats(self);
  // The innermost dimension is the dearest to gather, so it has its turn while the image is small. Bytes are rounded
  // after each dimension, which fixes their order.
  const bool shrinks = !is_bytes && numel(sizes) < numel(self.sizes().slice(2, self.rank()));
  for (int turn = 0; turn < sizes.size(); ++turn) {
    const int i = shrinks ? turn : sizes.size() - 1 - turn;
    Axis axis{x.size(2 + i), sizes[i], factors[i].value_or(0), align_corners,
              filter >= Filter::Linear && x.dtype() != DType::Float32};
    const bool whole = axis.output == axis.input || axis.output == 2 * axis.input;
    if (filter == Filter::Nearest && whole && snaps_to_whole_factors(self, sizes)) axis.factor = 0;
    x = resize_dim(x, 2 + i, axis, filter);
  }
  return like_image(x.is(self) ? clone(self) : x, self);
}

using Factors = std::optional<std::vector<double>>;

Tensor resize_either_way(const Tensor& self, Filter filter, int spatial, const OptionalDims& sizes, bool align_corners,
                         const Factors& factors) {
  require(sizes.has_value() != factors.has_value(), "give either the output's size or scale factors");
  if (!factors) return resize(self, filter, sizes.value_or(Dims()), align_corners, std::vector<ScaleFactor>(spatial));
  require_spatial(self, spatial);
  require(std::ssize(*factors) == spatial, "expected {} scale factors, got {}", spatial, factors->size());
  Dims scaled_sizes;
  for (int i = 0; i < spatial; ++i)
    scaled_sizes.push_back(truncate_to_int(static_cast<double>(self.size(2 + i)) * (*factors)[i]));
  return resize(self, filter, scaled_sizes, align_corners, std::vector<ScaleFactor>(factors->begin(), factors->end()));
}

// What `F.interpolate` was saved as until PyTorch 1.4. A size or a factor is None, one number, or a list.
Tensor old_interpolate(const Tensor& input, const Value& size, const Value& factor, std::string_view mode,
                       std::optional<bool> align_corners, std::optional<bool> recompute, bool antialias) {
  const int spatial = std::max(input.rank() - 2, 0);
  const auto each = [spatial](const Value& x) {
    return x.is_number() ? Value::list(std::vector<Value>(spatial, x)) : x;
  };
  const bool is_linear = mode == "linear" || mode == "bilinear" || mode == "trilinear";
  if (antialias || (!is_linear && mode != "nearest" && mode != "bicubic"))
    fail(ErrorCode::Unsupported, "the mode '{}'{} is not supported here", mode, antialias ? " with antialiasing" : "");
  const Filter filter = is_linear ? Filter::Linear : mode == "nearest" ? Filter::Nearest : Filter::Cubic;
  const auto run = [&](const OptionalDims& sizes, const Factors& factors) {
    return resize_either_way(input, filter, spatial, sizes, align_corners.value_or(false), factors);
  };
  Tensor result = run(Boxing<OptionalDims>::unbox(each(size)), Boxing<Factors>::unbox(each(factor)));
  return recompute.value_or(true) ? run(result.sizes().slice(2, result.rank()), {}) : result;
}

Tensor old_upsample_bilinear(const Tensor& input, const Value& size, const Value& factor) {
  return old_interpolate(input, size, factor, "bilinear", true, {}, false);
}

// `Each` is a ScaleFactor for each spatial dimension.
template <Filter kFilter, class... Each>
void add_resize(Registry& ops, std::string_view name) {
  constexpr int kSpatial = sizeof...(Each);
  constexpr std::string_view kFactors = kSpatial == 1 ? "float? scales=None"
                                        : kSpatial == 2
                                            ? "float? scales_h=None, float? scales_w=None"
                                            : "float? scales_d=None, float? scales_h=None, float? scales_w=None";
  constexpr std::string_view kAlign = kFilter >= Filter::Linear ? "bool align_corners, " : "";
  const std::string plain =
      fmt::format("aten::{}(Tensor self, SymInt[{}] output_size, {}{}) -> Tensor", name, kSpatial, kAlign, kFactors);
  const std::string vec = fmt::format(
      "aten::{}.vec(Tensor input, SymInt[]? output_size, {}float[]? scale_factors) -> Tensor", name, kAlign);
  if constexpr (kFilter >= Filter::Linear) {
    ops.add(plain, [](const Tensor& self, const Dims& sizes, bool align, Each... each) {
      return resize(self, kFilter, sizes, align, std::array{each...});
    });
    ops.add(vec, [](const Tensor& self, const OptionalDims& sizes, bool align, const Factors& factors) {
      return resize_either_way(self, kFilter, kSpatial, sizes, align, factors);
    });
  } else {
    ops.add(plain, [](const Tensor& self, const Dims& sizes, Each... each) {
      return resize(self, kFilter, sizes, false, std::array{each...});
    });
    ops.add(vec, [](const Tensor& self, const OptionalDims& sizes, const Factors& factors) {
      return resize_either_way(self, kFilter, kSpatial, sizes, false, factors);
    });
  }
}

}  // namespace

void add_resizing(Registry& ops) {
  add_resize<Filter::Nearest, ScaleFactor>(ops, "upsample_nearest1d");
  add_resize<Filter::Nearest, ScaleFactor, ScaleFactor>(ops, "upsample_nearest2d");
  add_resize<Filter::Nearest, ScaleFactor, ScaleFactor, ScaleFactor>(ops, "upsample_nearest3d");
  add_resize<Filter::NearestExact, ScaleFactor>(ops, "_upsample_nearest_exact1d");
  add_resize<Filter::NearestExact, ScaleFactor, ScaleFactor>(ops, "_upsample_nearest_exact2d");
  add_resize<Filter::NearestExact, ScaleFactor, ScaleFactor, ScaleFactor>(ops, "_upsample_nearest_exact3d");
  add_resize<Filter::Linear, ScaleFactor>(ops, "upsample_linear1d");
  add_resize<Filter::Linear, ScaleFactor, ScaleFactor>(ops, "upsample_bilinear2d");
  add_resize<Filter::Linear, ScaleFactor, ScaleFactor, ScaleFactor>(ops, "upsample_trilinear3d");
  add_resize<Filter::Cubic, ScaleFactor, ScaleFactor>(ops, "upsample_bicubic2d");
  add_resize<Filter::SmoothLinear, ScaleFactor, ScaleFactor>(ops, "_upsample_bilinear2d_aa");
  add_resize<Filter::SmoothCubic, ScaleFactor, ScaleFactor>(ops, "_upsample_bicubic2d_aa");
  add_resize<Filter::Lanczos, ScaleFactor, ScaleFactor>(ops, "_upsample_lanczos2d_aa");
  for (const std::string_view head :
       {".scale_list(Tensor input, int? size=None, float[]?",
        ".size_list_scale_list(Tensor input, int[]? size=None, float[]?", "(Tensor input, int? size=None, float?",
        ".size_list(Tensor input, int[]? size=None, float?"}) {
    ops.add(fmt::format("aten::__interpolate{} scale_factor=None, str mode='nearest', bool? align_corners=None, bool? "
                        "recompute_scale_factor=None, bool antialias=False) -> Tensor",
                        head),
            old_interpolate);
  }
  for (const std::string_view size : {"(Tensor input, int?", ".size_list(Tensor input, int[]?"}) {
    const auto schema = [size](std::string_view name, std::string_view rest = {}) {
      return fmt::format("aten::__{}{} size=None, int? scale_factor=None{}) -> Tensor", name, size, rest);
    };
    ops.add(schema("upsample", ", str mode='nearest', bool? align_corners=None"),
            [](const Tensor& input, const Value& sizes, const Value& factor, std::string_view mode,
               std::optional<bool> align) { return old_interpolate(input, sizes, factor, mode, align, {}, false); });
    ops.add(schema("upsample_nearest"), [](const Tensor& input, const Value& sizes, const Value& factor) {
      return old_interpolate(input, sizes, factor, "nearest", {}, {}, false);
    });
    ops.add(schema("upsample_bilinear"), old_upsample_bilinear);
  }
  for (const std::string_view size : {"scale_list(Tensor input, int?", "size_list_scale_list(Tensor input, int[]?"}) {
    ops.add(fmt::format("aten::__upsample_bilinear.{} size=None, int[]? scale_factor=None) -> Tensor", size),
            old_upsample_bilinear);
  }
}

}  // namespace penlight::impl
