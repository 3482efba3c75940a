#include "ops/quantized/grouped_linear.h"

#include "ops/fused/fused.h"
#include "ops/shapes/views.h"

namespace penlight::impl {

Tensor grouped_linear(const Tensor& x, const Tensor& codes, const Tensor& scales, Quantized::Rounding rounding) {
  require(x.rank() > 0 && x.dtype() == DType::Float32, "expected rows of float32, got {}", x);
  const bool has_nibbles = codes.dtype() == DType::UInt8;
  require(codes.rank() == 2 && (has_nibbles || codes.dtype() == DType::Int8) && scales.rank() == 2 &&
              is_floating(scales.dtype()),
          "expected a matrix of bytes and one of scales, got {} and {}", codes, scales);
  const MatMul matmul{{.kind = Quantized::Kind::Weights,
                       .bits = has_nibbles ? 4 : 8,
                       .center = has_nibbles ? 8 : 0,
                       .rounding = rounding}};
  const Dims leading = x.sizes().slice(0, x.rank() - 1);
  const Tensor rows =
      record_fused(matmul, {reshape(x, {numel(leading), x.size(-1)}), transpose(codes, 0, 1), transpose(scales, 0, 1)});
  return reshape(rows, concat(leading, {rows.size(1)}));
}

}  // namespace penlight::impl
