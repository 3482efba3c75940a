#include "numerics/vectors.h"

#include <cstring>

#include "core/platform/cpu_features.h"

namespace penlight::impl::numerics {
namespace {

using Pair = double __attribute__((vector_size(16)));

// The terms share a load and a store of the target.
template <class Vector, int kTerms>
[[gnu::always_inline]] inline void subtract_terms(double* target, Combination<double> sum, int64_t first,
                                                  int64_t count) {
  constexpr int64_t kLanes = sizeof(Vector) / sizeof(double);
  double factors[kTerms];
  const double* sources[kTerms];
#pragma GCC unroll 8
  for (int t = 0; t < kTerms; ++t) {
    factors[t] = sum.factors[(first + t) * sum.factor_stride];
    sources[t] = sum.sources + (first + t) * sum.source_stride;
  }
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Vector rest;
    std::memcpy(&rest, target + i, sizeof(rest));
#pragma GCC unroll 8
    for (int t = 0; t < kTerms; ++t) {
      Vector source;
      std::memcpy(&source, sources[t] + i, sizeof(source));
      rest -= factors[t] * source;
    }
    std::memcpy(target + i, &rest, sizeof(rest));
  }
  for (; i < count; ++i) {
    double rest = target[i];
#pragma GCC unroll 8
    for (int t = 0; t < kTerms; ++t) rest -= factors[t] * sources[t][i];
    target[i] = rest;
  }
}

template <class Vector>
[[gnu::always_inline]] inline void subtract_by(double* target, Combination<double> sum, int64_t count) {
  int64_t term = 0;
  for (; term + 8 <= sum.terms; term += 8) subtract_terms<Vector, 8>(target, sum, term, count);
  for (; term < sum.terms; ++term) subtract_terms<Vector, 1>(target, sum, term, count);
}

// It keeps eight sums, whatever the vector.
template <class Vector>
[[gnu::always_inline]] inline double inner_product_by(const double* a, const double* b, int64_t count) {
  constexpr int64_t kLanes = sizeof(Vector) / sizeof(double);
  Vector sums[8 / kLanes] = {};
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
#pragma GCC unroll 4
    for (int64_t v = 0; v < 8 / kLanes; ++v) {
      Vector x;
      Vector y;
      std::memcpy(&x, a + i + v * kLanes, sizeof(x));
      std::memcpy(&y, b + i + v * kLanes, sizeof(y));
      sums[v] += x * y;
    }
  }
  double s[8];
  std::memcpy(s, sums, sizeof(s));
  double sum = ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]));
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

#ifdef __x86_64__
using Quad = double __attribute__((vector_size(32)));

bool has_quads() {
  static const bool kHas = detect_cpu_features().avx2;
  return kHas;
}

[[gnu::target("avx2")]] void subtract_quads(double* target, Combination<double> sum, int64_t count) {
  subtract_by<Quad>(target, sum, count);
}

[[gnu::target("avx2")]] double inner_product_of_quads(const double* a, const double* b, int64_t count) {
  return inner_product_by<Quad>(a, b, count);
}
#endif

}  // namespace

void subtract_long(double* target, Combination<double> sum, int64_t count) {
#ifdef __x86_64__
  if (has_quads()) return subtract_quads(target, sum, count);
#endif
  subtract_by<Pair>(target, sum, count);
}

double inner_product(const double* a, const double* b, int64_t count) {
#ifdef __x86_64__
  if (has_quads()) return inner_product_of_quads(a, b, count);
#endif
  return inner_product_by<Pair>(a, b, count);
}

void subtract(Complex* target, Combination<Complex> sum, int64_t count) {
  for (int64_t term = 0; term < sum.terms; ++term) {
    const Complex factor = sum.factors[term * sum.factor_stride];
    const Complex* source = sum.sources + term * sum.source_stride;
    for (int64_t i = 0; i < count; ++i) target[i] -= times(factor, source[i]);
  }
}

Complex inner_product(const Complex* a, const Complex* b, int64_t count) {
  Complex sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += times(conjugate(a[i]), b[i]);
  return sum;
}

}  // namespace penlight::impl::numerics
