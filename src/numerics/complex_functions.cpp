#include <cmath>

#include "numerics/special_functions.h"
#include "numerics/vectors.h"

namespace penlight::impl::numerics {
namespace {

Complex expm1(Complex z) {
  const double half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex log1p(Complex z) {
  const double x = z.real();
  const double y = z.imag();
  if (!(std::abs(z) < 0.5)) return std::log(Complex(1 + x, y));
  return {std::log1p(x * (2 + x) + y * y) / 2, std::atan2(y, 1 + x)};
}

}  // namespace

Complex evaluate(SpecialFunction function, Complex x, Complex /*y*/) {
  using F = SpecialFunction;
  switch (function) {
    case F::ComplexSqrt: return std::sqrt(x);

    case F::ComplexExpm1: return expm1(x);
    case F::ComplexLog: return std::log(x);
    case F::ComplexLog1p: return log1p(x);
    case F::ComplexSin: return std::sin(x);
    case F::ComplexCos: return std::cos(x);
    case F::ComplexTan: return std::tan(x);
    case F::ComplexAsin: return std::asin(x);
    case F::ComplexAcos: return std::acos(x);
    case F::ComplexAtan: return std::atan(x);
    case F::ComplexSinh: return std::sinh(x);
    case F::ComplexCosh: return std::cosh(x);
    case F::ComplexTanh: return std::tanh(x);
    case F::ComplexAsinh: return std::asinh(x);
    case F::ComplexAcosh: return std::acosh(x);
    case F::ComplexAtanh: return std::atanh(x);
    case F::ComplexSigmoid: return 1.0 / (1.0 + std::exp(-x));

    default: fail(ErrorCode::Internal, "internal error: this special function takes no complex numbers");
  }
}

}  // namespace penlight::impl::numerics
