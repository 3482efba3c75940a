#include "core/scalar.h"

#include <array>

#include "core/convert.h"

namespace penlight::impl {

Scalar Scalar::complex(double real, double imag) {
  Scalar scalar(real);
  scalar.dtype_ = DType::Complex128;
  scalar.imag_ = imag;
  return scalar;
}

Scalar Scalar::load(const void* element, DType dtype) {
  if (is_complex(dtype) || is_floating(dtype)) {
    std::array<double, 2> parts{};
    convert(element, real_dtype(dtype), parts.data(), DType::Float64, is_complex(dtype) ? 2 : 1);
    return is_complex(dtype) ? complex(parts[0], parts[1]) : Scalar(parts[0]);
  }
  int64_t value = 0;
  convert(element, dtype, &value, DType::Int64, 1);
  return dtype == DType::Bool ? Scalar(value != 0) : Scalar(value);
}

void Scalar::store(void* element, DType dtype) const {
  if (is_integral() && !is_complex(dtype)) {
    convert(&int_, DType::Int64, element, dtype, 1);
  } else {
    const std::array<double, 2> parts = {to_double(), imag_};
    convert(parts.data(), DType::Float64, element, real_dtype(dtype), is_complex(dtype) ? 2 : 1);
  }
}

int64_t Scalar::to_int() const { return is_integral() ? int_ : truncate_to_int(real_); }

std::string to_string(const Scalar& scalar) {
  switch (scalar.dtype()) {
    case DType::Bool: return scalar.to_bool() ? "True" : "False";
    case DType::Int64: return std::to_string(scalar.to_int());
    case DType::Complex128: return fmt::format("({}{:+}j)", scalar.to_double(), scalar.imag());
    default: break;
  }
  const std::string text = fmt::format("{}", scalar.to_double());
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace penlight::impl
