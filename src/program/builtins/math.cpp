// Python's math module. As in PyTorch, a value outside a function's domain gives NaN, not an error.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/convert.h"
#include "program/builtins/families.h"

#ifdef __APPLE__
extern "C" double lgamma_r(double, int*);  // Apple's header hides it unless _REENTRANT is defined.
#endif

namespace penlight::impl {
namespace {

// A parameter that takes an int or a float.
struct Real {
  double value;
};

}  // namespace

template <>
struct Boxing<Real> : Boxing<Scalar> {
  static Real unbox(const Value& value) {
    if (value.kind() == Value::Kind::Complex) fail(ErrorCode::Unsupported, "a complex number is not supported here");
    return {value.to_scalar().to_double()};
  }
};

namespace {

void add_unary(Registry& ops, std::string_view name, double (*function)(Real)) {
  ops.add(fmt::format("aten::{}.number(Scalar a) -> float", name), function);
}

void add_binary(Registry& ops, std::string_view name, double (*function)(Real, Real)) {
  ops.add(fmt::format("aten::{}.numbers(Scalar a, Scalar b) -> float", name), function);
}

int64_t whole_number(double value) {
  require(std::isfinite(value), "{} can't be converted to an integer", value);
  return truncate_to_int(value);
}

double round_half_to_even(Real a) {
  const bool is_tie = a.value - std::floor(a.value) == 0.5;
  return is_tie ? 2 * std::round(a.value / 2) : std::round(a.value);
}

int64_t factorial_of(int64_t n) {
  require(n >= 0 && n <= 20, "the factorial of {} is not defined, or does not fit in 64 bits", n);
  int64_t product = 1;
  for (int64_t i = 2; i <= n; ++i) product *= i;
  return product;
}

int64_t greatest_divisor(int64_t a, int64_t b) {
  const auto magnitude = [](int64_t x) { return x < 0 ? 0 - static_cast<uint64_t>(x) : static_cast<uint64_t>(x); };
  return static_cast<int64_t>(std::gcd(magnitude(a), magnitude(b)));
}

std::tuple<double, int64_t> mantissa_and_exponent(double a) {
  int exponent = 0;
  const double mantissa = std::frexp(a, &exponent);
  return {mantissa, exponent};
}

std::tuple<double, double> fraction_and_whole(double a) {
  double whole = 0;
  const double fraction = std::modf(a, &whole);
  return {fraction, whole};
}

// Not lgamma, which writes its sign to a global that other threads share.
double log_gamma(Real a) {
  int sign = 0;
  return lgamma_r(a.value, &sign);
}

}  // namespace

void add_math_builtins(Registry& ops) {
  add_unary(ops, "sqrt", [](Real a) { return std::sqrt(a.value); });
  add_unary(ops, "exp", [](Real a) { return std::exp(a.value); });
  add_unary(ops, "expm1", [](Real a) { return std::expm1(a.value); });
  add_unary(ops, "log", [](Real a) { return std::log(a.value); });
  add_unary(ops, "log10", [](Real a) { return std::log10(a.value); });
  add_unary(ops, "log1p", [](Real a) { return std::log1p(a.value); });
  add_unary(ops, "sin", [](Real a) { return std::sin(a.value); });
  add_unary(ops, "cos", [](Real a) { return std::cos(a.value); });
  add_unary(ops, "tan", [](Real a) { return std::tan(a.value); });
  add_unary(ops, "asin", [](Real a) { return std::asin(a.value); });
  add_unary(ops, "acos", [](Real a) { return std::acos(a.value); });
  add_unary(ops, "atan", [](Real a) { return std::atan(a.value); });
  add_unary(ops, "sinh", [](Real a) { return std::sinh(a.value); });
  add_unary(ops, "cosh", [](Real a) { return std::cosh(a.value); });
  add_unary(ops, "tanh", [](Real a) { return std::tanh(a.value); });
  add_unary(ops, "asinh", [](Real a) { return std::asinh(a.value); });
  add_unary(ops, "acosh", [](Real a) { return std::acosh(a.value); });
  add_unary(ops, "atanh", [](Real a) { return std::atanh(a.value); });
  add_unary(ops, "erf", [](Real a) { return std::erf(a.value); });
  add_unary(ops, "erfc", [](Real a) { return std::erfc(a.value); });
  add_unary(ops, "gamma", [](Real a) { return std::tgamma(a.value); });
  add_unary(ops, "lgamma", log_gamma);
  add_unary(ops, "fabs", [](Real a) { return std::abs(a.value); });
  add_unary(ops, "degrees", [](Real a) { return a.value * (180 / std::numbers::pi); });
  add_unary(ops, "radians", [](Real a) { return a.value * (std::numbers::pi / 180); });
  add_unary(ops, "round", round_half_to_even);

  add_binary(ops, "log", [](Real a, Real base) { return std::log(a.value) / std::log(base.value); });
  add_binary(ops, "atan2", [](Real a, Real b) { return std::atan2(a.value, b.value); });
  add_binary(ops, "fmod", [](Real a, Real b) { return std::fmod(a.value, b.value); });
  add_binary(ops, "mathremainder", [](Real a, Real b) { return std::remainder(a.value, b.value); });
  add_binary(ops, "copysign", [](Real a, Real b) { return std::copysign(a.value, b.value); });

  ops.add("aten::floor.number(Scalar a) -> int",
          [](const Scalar& a) { return a.is_integral() ? a.to_int() : whole_number(std::floor(a.to_double())); });
  ops.add("aten::ceil.number(Scalar a) -> int",
          [](const Scalar& a) { return a.is_integral() ? a.to_int() : whole_number(std::ceil(a.to_double())); });
  ops.add("aten::isnan.number(Scalar a) -> bool", [](Real a) { return std::isnan(a.value); });
  ops.add("aten::isinf.number(Scalar a) -> bool", [](Real a) { return std::isinf(a.value); });
  ops.add("aten::isfinite.number(Scalar a) -> bool", [](Real a) { return std::isfinite(a.value); });
  ops.add("aten::factorial.int(int a) -> int", factorial_of);
  ops.add("aten::gcd.int(int a, int b) -> int", greatest_divisor);
  ops.add("aten::frexp.float(float a) -> (float, int)", mantissa_and_exponent);
  ops.add("aten::modf(float a) -> (float, float)", fraction_and_whole);
  ops.add("aten::ldexp.float(float x, int i) -> float",
          [](double x, int64_t i) { return std::ldexp(x, static_cast<int>(std::clamp<int64_t>(i, -9999, 9999))); });
}

}  // namespace penlight::impl
