#include <cmath>

#include "numerics/special_functions.h"

namespace penlight::impl::numerics {
namespace {

using Family = SpecialFunction;

// The time grows with the degree, which comes from the model's data.
constexpr int64_t kMaxDegree = 1 << 24;

double of_first_degree(Family family, double x) {
  switch (family) {
    case Family::ChebyshevT:
    case Family::HermiteHe:
    case Family::Legendre: return x;
    case Family::ChebyshevU:
    case Family::HermiteH: return 2 * x;
    case Family::ChebyshevV: return 2 * x - 1;
    case Family::ChebyshevW: return 2 * x + 1;
    case Family::Laguerre: return 1 - x;
    default: fail(ErrorCode::Internal, "internal error: this special function takes no real numbers");
  }
}

// From the values of degree k and k - 1.
double of_next_degree(Family family, double x, double k, double current, double previous) {
  switch (family) {
    case Family::HermiteH: return 2 * x * current - 2 * k * previous;
    case Family::HermiteHe: return x * current - k * previous;
    case Family::Laguerre: return ((2 * k + (1 - x)) * current - k * previous) / (k + 1);
    case Family::Legendre: return ((2 * k + 1) * x * current - k * previous) / (k + 1);
    default: return 2 * x * current - previous;
  }
}

}  // namespace

double polynomial(Family family, double x, int64_t degree) {
  double previous = 1;
  double current = of_first_degree(family, x);
  if (degree <= 0) return degree == 0 ? 1 : 0;
  for (int64_t k = 1; k < degree && !std::isnan(current); ++k) {
    if (k == kMaxDegree) fail(ErrorCode::Unsupported, "the degree {} is above the limit of {}", degree, kMaxDegree);
    const double next = of_next_degree(family, x, static_cast<double>(k), current, previous);
    previous = current;
    current = next;
  }
  return current;
}

}  // namespace penlight::impl::numerics
