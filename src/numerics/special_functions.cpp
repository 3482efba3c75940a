// Eigen has most of these, from the Cephes library. What surrounds its calls gives PyTorch's values at the poles and
// outside the domains.

#include "numerics/special_functions.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "core/convert.h"
#include "numerics/eigen.h"

#include <unsupported/Eigen/SpecialFunctions>

namespace penlight::impl::numerics {
namespace {

namespace cephes = Eigen::numext;
using std::numbers::inv_sqrtpi;
using std::numbers::pi;
using std::numbers::sqrt2;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

double scaled_erfc(double x) {
  if (x < 10) return std::exp(x * x) * std::erfc(x);
  // Laplace's continued fraction, since the two factors above would soon overflow and underflow.
  double denominator = x;
  for (int k = 12; k > 0; --k) denominator = x + 0.5 * k / denominator;
  return inv_sqrtpi / denominator;
}

double inverse_normal_cdf(double p) { return p >= 0 && p <= 1 ? cephes::ndtri(p) : kNaN; }

double inverse_erf(double x) {
  const double size = std::abs(x);
  double y = -inverse_normal_cdf((1 - size) / 2) / sqrt2;
  // 1 - size rounds away the last digits of a small number, and one step of Newton's method brings them back.
  if (size < 0.5) y -= (std::erf(y) - size) * std::exp(y * y) / (2 * inv_sqrtpi);
  return std::copysign(y, x);
}

double log_normal_cdf(double x) {
  const double t = x / sqrt2;
  return x < -1 ? std::log(scaled_erfc(-t) / 2) - t * t : std::log1p(-std::erfc(t) / 2);
}

// The factor by which Ai differs from the first term of its asymptotic series: the mean of (1 + t / 2ζ)^(-1/6) under a
// gamma distribution of shape 5/6. The trapezoidal rule converges fast after substituting t = exp(s - exp(-s)).
std::complex<double> airy_correction(std::complex<double> zeta) {
  std::complex<double> total = 0;
  double weights = 0;
  for (int step = -32; step < 32; ++step) {
    const double s = step / 8.0;
    const double log_t = s - std::exp(-s);
    const double t = std::exp(log_t);
    const double weight = std::exp(log_t * 5 / 6 - t) * (1 + std::exp(-s));
    total += weight * std::pow(1.0 + t / (2.0 * zeta), -1.0 / 6);
    weights += weight;
  }
  return total / weights;
}

double airy_ai(double x) {
  if (!std::isfinite(x)) return kNaN;
  const double size = std::abs(x);
  if (size <= 3) {
    double even = 0.355028053887817239260;      // Ai(0).
    double odd = -0.258819403792806798405 * x;  // Ai'(0) x.
    double total = 0;
    for (int power = 3; power <= 60; power += 3) {
      total += even + odd;
      even *= x * x * x / (power * (power - 1));
      odd *= x * x * x / (power * (power + 1));
    }
    return total;
  }
  const double zeta = 2 * size * std::sqrt(size) / 3;
  const double amplitude = inv_sqrtpi / std::sqrt(std::sqrt(size));
  if (x > 0) return zeta > 750 ? 0 : amplitude / 2 * std::exp(-zeta) * airy_correction(zeta).real();
  const std::complex<double> correction = airy_correction({0, -zeta});
  return amplitude * (std::cos(zeta - pi / 4) * correction.real() - std::sin(zeta - pi / 4) * correction.imag());
}

double hurwitz_zeta(double x, double q) {
  if (x == 1) return kInfinity;
  if (x < 1) return kNaN;
  if (q > 0 || std::isnan(q)) return cephes::zeta(x, q);
  const double fraction = q - std::floor(q);
  if (q == std::floor(q)) return kInfinity;
  if (x != std::floor(x)) return kNaN;
  // The terms with a negative base, in closed form. Eigen would add them one by one, however many there are.
  const double negative = cephes::zeta(x, 1 - fraction) - cephes::zeta(x, 1 - q);
  return cephes::zeta(x, fraction) + (std::fmod(x, 2) == 0 ? negative : -negative);
}

// Temme's uniform expansion, for a large `a` near x, where Eigen's series would be cut off before it converges.
double incomplete_gamma_near_peak(double a, double x, bool upper) {
  const double mu = (x - a) / a;
  const double eta = std::copysign(std::sqrt(2 * (mu - std::log1p(mu))), mu);
  const double first = -1.0 / 3 + eta * (1.0 / 12 + eta * (-2.0 / 135 + eta * (1.0 / 864 + eta / 2835)));
  const double second = -1.0 / 540 + eta * (-1.0 / 288 + eta / 378);
  const double rest = std::exp(-a * eta * eta / 2) / std::sqrt(2 * pi * a) * (first + second / a);
  const double sign = upper ? 1 : -1;
  return std::erfc(sign * eta * std::sqrt(a / 2)) / 2 + sign * rest;
}

double incomplete_gamma(double a, double x, bool upper) {
  if (a < 0 || x < 0 || (a == x && (a == 0 || std::isinf(a)))) return kNaN;
  if (x == 0 || std::isinf(a)) return upper ? 1 : 0;
  if (std::isinf(x) || (a == 0 && x > 0)) return upper ? 0 : 1;
  if (a > 2e4 && std::abs(x - a) < a / 2) return incomplete_gamma_near_peak(a, x, upper);
  return upper ? cephes::igammac(a, x) : cephes::igamma(a, x);
}

// For a function of positive numbers with a pole at 0.
double off_the_axis(double x, double pole) { return x == 0 ? pole : kNaN; }

double exponent_of(double x) {
  int exponent = 0;
  if (std::isfinite(x)) std::frexp(x, &exponent);
  return exponent;
}

double mantissa_of(double x) {
  int exponent = 0;
  return std::frexp(x, &exponent);
}

}  // namespace

double evaluate(SpecialFunction function, double x, double y) {
  using F = SpecialFunction;
  switch (function) {
    case F::Erfc: return std::erfc(x);
    case F::ScaledErfc: return scaled_erfc(x);
    case F::InverseErf: return inverse_erf(x);
    case F::LogNormalCdf: return log_normal_cdf(x);
    case F::InverseNormalCdf: return inverse_normal_cdf(x);
    case F::LogGamma: return cephes::lgamma(x);
    case F::Digamma: return x == 0 ? std::copysign(kInfinity, -x) : cephes::digamma(x);
    case F::AiryAi: return airy_ai(x);
    case F::BesselJ0: return cephes::bessel_j0(x);
    case F::BesselJ1: return cephes::bessel_j1(x);
    case F::BesselY0: return x > 0 ? cephes::bessel_y0(x) : off_the_axis(x, -kInfinity);
    case F::BesselY1: return x > 0 ? cephes::bessel_y1(x) : off_the_axis(x, -kInfinity);
    case F::BesselI0: return cephes::bessel_i0(x);
    case F::BesselI1: return cephes::bessel_i1(x);
    case F::BesselK0: return x > 0 ? cephes::bessel_k0(x) : off_the_axis(x, kInfinity);
    case F::BesselK1: return x > 0 ? cephes::bessel_k1(x) : off_the_axis(x, kInfinity);
    case F::ScaledBesselI0: return cephes::bessel_i0e(x);
    case F::ScaledBesselI1: return cephes::bessel_i1e(x);
    case F::ScaledBesselK0: return x > 0 ? cephes::bessel_k0e(x) : off_the_axis(x, kInfinity);
    case F::ScaledBesselK1: return x > 0 ? cephes::bessel_k1e(x) : off_the_axis(x, kInfinity);
    case F::Mantissa: return mantissa_of(x);
    case F::Exponent: return exponent_of(x);
    case F::CopySign: return std::copysign(x, y);
    case F::NextAfter: return std::nextafter(x, y);
    case F::HurwitzZeta: return hurwitz_zeta(x, y);
    case F::LowerGamma: return incomplete_gamma(x, y, false);
    case F::UpperGamma: return incomplete_gamma(x, y, true);
    default: return polynomial(function, x, truncate_to_int(y));
  }
}

int64_t evaluate(SpecialFunction function, int64_t x, int64_t y) {
  ensure(function == SpecialFunction::GreatestCommonDivisor, "this special function takes no integers");
  const auto magnitude = [](int64_t n) { return n < 0 ? 0 - static_cast<uint64_t>(n) : static_cast<uint64_t>(n); };
  return static_cast<int64_t>(std::gcd(magnitude(x), magnitude(y)));
}

}  // namespace penlight::impl::numerics
