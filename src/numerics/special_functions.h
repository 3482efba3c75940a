#pragma once

#include <complex>
#include <cstdint>

#include "graph/special_function.h"

namespace penlight::impl::numerics {

// One element of a Special primitive. A function of one operand ignores `y`.

double evaluate(SpecialFunction function, double x, double y);
std::complex<double> evaluate(SpecialFunction function, std::complex<double> x, std::complex<double> y);
int64_t evaluate(SpecialFunction function, int64_t x, int64_t y);

/// The part of `evaluate` for the orthogonal polynomials.
double polynomial(SpecialFunction family, double x, int64_t degree);

}  // namespace penlight::impl::numerics
