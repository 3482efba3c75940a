#pragma once

#include <cstdint>

#include "core/function_ref.h"
#include "graph/tensor.h"
#include "ops/quantized/affine.h"

namespace penlight::impl {

/// What the integers of a quantized tensor stand for: (integer - zero point) * scale.
struct Quantization {
  /// For the whole tensor, unless `scales` is defined.
  double scale = 1;
  int64_t zero_point = 0;
  /// Vectors with an element for each index of `axis`. An embedding's zero points are floats.
  Tensor scales = {};
  Tensor zero_points = {};
  int axis = 0;
  /// Whether every zero point is 0.
  bool is_symmetric = true;
  /// Whether each byte holds two elements, the first in its low half. Only embeddings read these.
  bool is_four_bit = false;

  bool is_per_channel() const { return scales.defined(); }
};

/// The integer dtype under TorchScript's number for qint8, quint8 or qint32, and the reverse.
DType dtype_from_quantized_code(int64_t code);
int64_t quantized_code(DType dtype);

/// Quantized views of plain integers. They throw if the description does not fit.
Tensor per_tensor(const Tensor& integers, double scale, int64_t zero_point);
Tensor per_channel(const Tensor& integers, const Tensor& scales, const Tensor& zero_points, int64_t axis,
                   bool is_four_bit = false);

/// A plain view of a quantized tensor's integers.
inline Tensor integers_of(const Tensor& x) { return x.with_quantization(nullptr); }

/// The description of a layer's input. Throws, with advice, unless that is quantized with one scale.
const Quantization& require_per_tensor(const Tensor& x);

/// The scale and the zero point of a quantized tensor, shaped to broadcast against it.
Term scale_of(const Tensor& x);
Term zero_point_of(const Tensor& x);

Tensor quantize_per_tensor(const Tensor& x, double scale, int64_t zero_point, DType dtype);
/// Floats, quantized with the dtype and the description of `model`.
Tensor quantize_like(const Tensor& x, const Tensor& model);
/// Float32 from a quantized tensor, or from a plain one.
Tensor dequantize(const Tensor& x);

/// A quantized tensor after `clamp`, which holds floats between two numbers.
Tensor clamp_quantized(const Tensor& x, FunctionRef<Tensor(const Tensor&)> clamp);

}  // namespace penlight::impl
