#pragma once

#include <cstdint>

#include "graph/primitives.h"

namespace penlight::impl {

/// What a Special primitive computes. Outside a function's domain the result is NaN.
enum class SpecialFunction : int64_t {
  // Of x.
  Erfc,
  ScaledErfc,  // exp(x²) erfc(x).
  InverseErf,
  LogNormalCdf,
  InverseNormalCdf,
  LogGamma,
  Digamma,
  AiryAi,
  BesselJ0,
  BesselJ1,
  BesselY0,
  BesselY1,
  BesselI0,
  BesselI1,
  BesselK0,
  BesselK1,
  ScaledBesselI0,  // Times exp(-|x|).
  ScaledBesselI1,
  ScaledBesselK0,  // Times exp(x).
  ScaledBesselK1,
  Mantissa,  // The two results of `frexp`.
  Exponent,
  // Of x and y.
  CopySign,
  NextAfter,  // Among the float64 numbers.
  HurwitzZeta,
  LowerGamma,  // The regularised incomplete gamma functions.
  UpperGamma,
  // Of x and a degree, which is truncated.
  ChebyshevT,
  ChebyshevU,
  ChebyshevV,
  ChebyshevW,
  HermiteH,
  HermiteHe,
  Laguerre,
  Legendre,
  // Of two operands that are int64, not floats.
  GreatestCommonDivisor,
  // Of one complex number, which is a last dimension of 2 in the operand and in the result.
  ComplexSqrt,

  ComplexExpm1,
  ComplexLog,
  ComplexLog1p,
  ComplexSin,
  ComplexCos,
  ComplexTan,
  ComplexAsin,
  ComplexAcos,
  ComplexAtan,
  ComplexSinh,
  ComplexCosh,
  ComplexTanh,
  ComplexAsinh,
  ComplexAcosh,
  ComplexAtanh,
  ComplexSigmoid,

};

constexpr bool takes_complex(SpecialFunction function) { return function >= SpecialFunction::ComplexSqrt; }

}  // namespace penlight::impl
