#include "ops/term.h"

#include <algorithm>

#include "graph/record.h"
#include "ops/elementwise/complex.h"

namespace penlight::impl {
namespace {

int category_of(DType dtype) { return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

int priority_of(const Term& x) { return x.is_tensor() ? 1 + std::min(x.rank(), 1) : 0; }

DType dtype_in_promotion(const Term& x) { return x.is_tensor() ? x.dtype() : default_dtype(x.number()); }

}  // namespace

Term Term::fixed(const Scalar& number) {
  Term term(number);
  term.is_fixed_ = true;
  return term;
}

Tensor Term::as(DType dtype) const {
  if (is_tensor()) return cast(tensor_, dtype);
  const auto make = is_fixed_ ? literal : parameter;
  if (!is_complex(dtype)) return make(number_, dtype);
  return make_complex(make(number_.to_double(), real_dtype(dtype)), make(number_.imag(), real_dtype(dtype)));
}

DType result_type(const Term& a, const Term& b) {
  if (priority_of(a) < priority_of(b)) return result_type(b, a);
  const DType higher = dtype_in_promotion(a);
  const DType lower = dtype_in_promotion(b);
  if (priority_of(a) == priority_of(b)) return promote_types(higher, lower);
  if (category_of(lower) <= category_of(higher)) return higher;
  return is_floating(higher) ? complex_dtype(higher) : lower;
}

DType default_dtype(const Scalar& number) {
  return number.is_integral() ? number.dtype() : is_complex(number.dtype()) ? DType::Complex64 : DType::Float32;
}

Tensor widen(const Tensor& x) { return cast(x, compute_dtype(x.dtype())); }

Tensor widen_floats(const Tensor& x) {
  require_real(x);
  if (!is_floating(x.dtype())) {
    fail_with_hint(ErrorCode::InvalidArgument, "convert it to float32", "expected a floating-point tensor, got {}", x);
  }
  return widen(x);
}

void require_real(const Term& x) {
  if (!is_complex(x.dtype())) return;
  fail_with_hint(ErrorCode::Unsupported, "compute with the real and imaginary parts, from torch.view_as_real",
                 "{} is not supported here", x.dtype());
}

void require_dtype_of_weight(const Tensor& input, const Tensor& weight) {
  if (input.dtype() == weight.dtype()) return;
  const char* detail = input.dtype() == DType::UInt8     ? ", and scale it as in training, such as from 0-255 to 0-1"
                       : input.dtype() == DType::Float64 ? "; NumPy makes float64 unless it is told otherwise"
                                                         : "";
  fail_with_hint(ErrorCode::InvalidArgument, fmt::format("convert the input to {}{}", weight.dtype(), detail),
                 "the input {} and the weight {} must have the same dtype", input, weight);
}

}  // namespace penlight::impl
