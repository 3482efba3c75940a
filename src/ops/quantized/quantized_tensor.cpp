#include "ops/quantized/quantized_tensor.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/record.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

constexpr int64_t kFirstQuantizedCode = 12;
constexpr std::array kQuantizedDTypes = {DType::Int8, DType::UInt8, DType::Int32};

void require_integers(const Tensor& x) {
  require(!x.is_quantized() && std::ranges::count(kQuantizedDTypes, x.dtype()) == 1,
          "expected uint8, int8 or int32 elements, got {}", x);
}

}  // namespace

DType dtype_from_quantized_code(int64_t code) {
  if (code < kFirstQuantizedCode || code >= kFirstQuantizedCode + std::ssize(kQuantizedDTypes)) {
    fail(ErrorCode::Unsupported, "only qint8, quint8 and qint32 are supported here, got dtype {}", code);
  }
  return kQuantizedDTypes.at(code - kFirstQuantizedCode);
}

int64_t quantized_code(DType dtype) {
  return kFirstQuantizedCode + (std::ranges::find(kQuantizedDTypes, dtype) - kQuantizedDTypes.begin());
}

Tensor per_tensor(const Tensor& integers, double scale, int64_t zero_point) {
  require_integers(integers);
  const IntegerRange range = range_of(integers.dtype());
  require(zero_point >= range.low && zero_point <= range.high, "the zero point {} is out of range for q{}", zero_point,
          integers.dtype());
  require(std::isfinite(scale), "the scale must be finite, got {}", scale);
  return integers.with_quantization(std::make_shared<Quantization>(
      Quantization{.scale = scale, .zero_point = zero_point, .is_symmetric = zero_point == 0}));
}

Tensor per_channel(const Tensor& integers, const Tensor& scales, const Tensor& zero_points, int64_t axis,
                   bool is_four_bit) {
  require_integers(integers);
  const Dims channels = {integers.size(axis)};
  require(is_floating(scales.dtype()) && scales.sizes() == channels && zero_points.sizes() == channels &&
              !zero_points.is_quantized(),
          "the scales {} and zero points {} do not fit dimension {} of {}", scales, zero_points, axis, integers);
  return integers.with_quantization(
      std::make_shared<Quantization>(Quantization{.scales = scales,
                                                  .zero_points = zero_points,
                                                  .axis = wrap_dim(axis, integers.rank()),
                                                  .is_symmetric = is_known_zero(zero_points),
                                                  .is_four_bit = is_four_bit}));
}

const Quantization& require_per_tensor(const Tensor& x) {
  if (!x.is_quantized()) {
    fail_with_hint(ErrorCode::InvalidArgument,
                   "put a QuantStub before this layer and a DeQuantStub after it, then quantize the model again",
                   "the layer is quantized, but its input {} is not", x);
  }
  require(!x.quantization()->is_per_channel(), "expected a tensor with one scale, but {} has one for each channel", x);
  return *x.quantization();
}

Term scale_of(const Tensor& x) {
  const Quantization& q = *x.quantization();
  return q.is_per_channel() ? Term(along(q.scales, q.axis, x.rank())) : Term(q.scale);
}

Term zero_point_of(const Tensor& x) {
  const Quantization& q = *x.quantization();
  return q.is_per_channel() && !q.is_symmetric ? Term(along(q.zero_points, q.axis, x.rank())) : Term(q.zero_point);
}

Tensor quantize_per_tensor(const Tensor& x, double scale, int64_t zero_point, DType dtype) {
  return per_tensor(quantize(x, scale, zero_point, range_of(dtype), dtype), scale, zero_point);
}

Tensor quantize_like(const Tensor& x, const Tensor& model) {
  const Quantization& q = require_per_tensor(model);
  return quantize_per_tensor(x, q.scale, q.zero_point, model.dtype());
}

Tensor dequantize(const Tensor& x) {
  if (!x.is_quantized()) return cast(x, DType::Float32);
  if (x.quantization()->is_four_bit) fail(ErrorCode::Unsupported, "only an embedding can read a quint4x2 tensor");
  return dequantize(integers_of(x), scale_of(x), zero_point_of(x));
}

// Only the least and the greatest integer go through the floats. What they become bounds the others.
Tensor clamp_quantized(const Tensor& x, FunctionRef<Tensor(const Tensor&)> clamp) {
  const Quantization& q = require_per_tensor(x);
  if (x.dtype() == DType::Int32 || !(q.scale > 0)) return quantize_like(clamp(dequantize(x)), x);
  const IntegerRange range = range_of(x.dtype());
  const Tensor ends = cast(record(Iota{2}, {}), DType::Float32) * (range.high - range.low) + range.low;
  const Tensor bounds = integers_of(quantize_like(clamp(dequantize(ends, q.scale, q.zero_point)), x));
  const Tensor raised = elementwise(ElementOp::Max, {integers_of(x), bounds.with_view({{}, {}, 0})});
  return elementwise(ElementOp::Min, {raised, bounds.with_view({{}, {}, 1})}).with_quantization(x.quantization());
}

}  // namespace penlight::impl
