#include "ops/quantized/affine.h"

#include <algorithm>

#include "graph/record.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

bool is_zero(const Term& x) { return !x.is_tensor() && x.number().equals(0); }

// PyTorch multiplies by the float32 reciprocal, which now and then rounds to another integer than a division would.
Tensor scaled_down(const Tensor& x, const Term& scale) {
  if (scale.is_tensor()) return x * (1 / scale.as(DType::Float32));
  return scale.number().equals(1) ? x : x * (1.0F / static_cast<float>(scale.number().to_double()));
}

Term less_zero_point(int64_t bound, const Term& zero_point) {
  if (zero_point.is_tensor()) return bound - zero_point.as(DType::Float32);
  return static_cast<double>(bound) - zero_point.number().to_double();
}

}  // namespace

IntegerRange range_of(DType dtype) {
  require(is_integer(dtype) && dtype != DType::Int64, "{} can't hold quantized values", dtype);
  const int64_t count = int64_t{1} << (8 * size_of(dtype));
  return dtype == DType::UInt8 ? IntegerRange{0, count - 1} : IntegerRange{-count / 2, count / 2 - 1};
}

Tensor quantize_centered(const Tensor& x, const Term& scale, const Term& zero_point, IntegerRange range) {
  const Tensor levels = scaled_down(cast(widen_floats(x), DType::Float32), scale);
  // The bounds are whole, so they may come before the rounding, where a product's kernel can apply them.
  return unary(ElementOp::Round,
               clamp(levels, less_zero_point(range.low, zero_point), less_zero_point(range.high, zero_point)));
}

Tensor quantize(const Tensor& x, const Term& scale, const Term& zero_point, IntegerRange range, DType dtype) {
  const IntegerRange widest = range_of(dtype);
  require(widest.low <= range.low && range.low <= range.high && range.high <= widest.high,
          "the range {} to {} does not fit {}", range.low, range.high, dtype);
  const Tensor levels = quantize_centered(x, scale, zero_point, range);
  if (dtype == DType::Int32) {
    // Float32 does not hold the bounds of int32.
    return cast(clamp(cast(levels, DType::Int64) + zero_point.as(DType::Int64), range.low, range.high), dtype);
  }
  return cast(is_zero(zero_point) ? levels : levels + zero_point.as(DType::Float32), dtype);
}

Tensor by_channel(const Tensor& vector, const Tensor& x, int64_t axis) {
  require(vector.sizes() == Dims{x.size(axis)}, "{} does not fit dimension {} of {}", vector, axis, x);
  return along(cast(vector, DType::Float32), wrap_dim(axis, x.rank()), x.rank());
}

bool is_known_zero(const Tensor& x) {
  if (x.storage()->is_pending() || !x.view().is_contiguous()) return false;
  return contents(x).is_all_zeros();
}

Tensor centered(const Tensor& integers, const Term& zero_point) {
  const Tensor wide = cast(integers, DType::Float32);
  return is_zero(zero_point) ? wide : wide - zero_point.as(DType::Float32);
}

Tensor dequantize(const Tensor& integers, const Term& scale, const Term& zero_point) {
  return centered(integers, zero_point) * scale.as(DType::Float32);
}

DynamicParameters dynamic_parameters(const Tensor& x, IntegerRange range, int row_dims, double least_scale) {
  require(row_dims >= 0 && row_dims <= x.rank(), "{} has no rows of {} dimensions", x, row_dims);
  if (x.numel() == 0) return {literal(1, DType::Float32), literal(0, DType::Float32)};
  const Tensor values = cast(widen_floats(x), DType::Float32);
  const Dims dims = Dims::iota(x.rank()).slice(x.rank() - row_dims, x.rank());
  const Tensor low = minimum(reduce(values, Reduction::Min, dims, row_dims > 0), 0);
  const Tensor high = maximum(reduce(values, Reduction::Max, dims, row_dims > 0), 0);
  const Tensor scale = maximum((high - low) / (range.high - range.low), least_scale);
  return {scale, unary(ElementOp::Round, clamp(range.low - low / scale, range.low, range.high))};
}

}  // namespace penlight::impl
