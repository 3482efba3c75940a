#pragma once

#include <complex>
#include <cstdint>

// The inner loops of the factorizations. Real ones take two numbers at a time, which every 64-bit processor can, so
// that all of an architecture's give the same bits.

namespace penlight::impl::numerics {

using Complex = std::complex<double>;

inline double conjugate(double x) { return x; }
inline Complex conjugate(Complex x) { return std::conj(x); }

inline double times(double a, double b) { return a * b; }
/// Without the recovery from NaN that makes the standard's product a call.
inline Complex times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

void subtract_multiple(double* target, double factor, const double* source, int64_t count);
void subtract_multiple(Complex* target, Complex factor, const Complex* source, int64_t count);
/// `subtract_multiple` for each of `terms` factors and sources in turn, which lie at those strides.
template <class T>
struct Combination {
  const T* factors;
  int64_t factor_stride;
  const T* sources;
  int64_t source_stride;
  int64_t terms;
};
void subtract(double* target, Combination<double> sum, int64_t count);
void subtract(Complex* target, Combination<Complex> sum, int64_t count);
/// Of the conjugate of `a` with `b`.
double inner_product(const double* a, const double* b, int64_t count);
Complex inner_product(const Complex* a, const Complex* b, int64_t count);

}  // namespace penlight::impl::numerics
