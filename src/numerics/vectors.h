#pragma once

#include <complex>
#include <cstdint>

// The inner loops of the factorizations. Real ones take their terms in the same order whatever the vector, so that
// all of an architecture's processors give the same bits.

namespace penlight::impl::numerics {

using Complex = std::complex<double>;

inline double conjugate(double x) { return x; }
inline Complex conjugate(Complex x) { return std::conj(x); }

inline double times(double a, double b) { return a * b; }
/// Without the recovery from NaN that makes the standard's product a call.
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// A sum of `terms` sources times their factors, which lie at those strides.
template <class T>
struct Combination {
  const T* factors;
  int64_t factor_stride;
  const T* sources;
  int64_t source_stride;
  int64_t terms;
};
void subtract_long(double* target, Combination<double> sum, int64_t count);
inline void subtract(double* target, Combination<double> sum, int64_t count) {
  // The rows of a 3 by 3 or 4 by 4 matrix are not worth a call.
  if (count > 4) return subtract_long(target, sum, count);
  for (int64_t i = 0; i < count; ++i) {
    double rest = target[i];
    for (int64_t t = 0; t < sum.terms; ++t)
      rest -= sum.factors[t * sum.factor_stride] * sum.sources[t * sum.source_stride + i];
    target[i] = rest;
  }
}
void subtract(Complex* target, Combination<Complex> sum, int64_t count);

template <class T>
void subtract_multiple(T* target, T factor, const T* source, int64_t count) {
  subtract(target, Combination<T>{&factor, 0, source, 0, 1}, count);
}

/// Of the conjugate of `a` with `b`.
double inner_product(const double* a, const double* b, int64_t count);
Complex inner_product(const Complex* a, const Complex* b, int64_t count);

}  // namespace penlight::impl::numerics
