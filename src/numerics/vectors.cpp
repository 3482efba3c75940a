#include "numerics/vectors.h"

#include <array>
#include <cstring>

namespace penlight::impl::numerics {
namespace {

using Pair = double __attribute__((vector_size(16)));

[[gnu::always_inline]] inline Pair pair_at(const double* from) {
  Pair pair;
  std::memcpy(&pair, from, sizeof(pair));
  return pair;
}

}  // namespace

void subtract_multiple(double* target, double factor, const double* source, int64_t count) {
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    const Pair first = pair_at(target + i) - factor * pair_at(source + i);
    const Pair second = pair_at(target + i + 2) - factor * pair_at(source + i + 2);
    std::memcpy(target + i, &first, sizeof(first));
    std::memcpy(target + i + 2, &second, sizeof(second));
  }
  for (; i < count; ++i) target[i] -= factor * source[i];
}

void subtract_multiple(Complex* target, Complex factor, const Complex* source, int64_t count) {
  for (int64_t i = 0; i < count; ++i) target[i] -= times(factor, source[i]);
}

void subtract(double* target, Combination<double> sum, int64_t count) {
  int64_t term = 0;
  // Four terms share a load and a store of the target.
  for (; term + 4 <= sum.terms; term += 4) {
    const auto factor = [&](int64_t i) { return sum.factors[(term + i) * sum.factor_stride]; };
    const auto source = [&](int64_t i) { return sum.sources + (term + i) * sum.source_stride; };
    const std::array f = {factor(0), factor(1), factor(2), factor(3)};
    const std::array s = {source(0), source(1), source(2), source(3)};
    int64_t i = 0;
    for (; i + 2 <= count; i += 2) {
      const Pair rest = pair_at(target + i) - f[0] * pair_at(s[0] + i) - f[1] * pair_at(s[1] + i) -
                        f[2] * pair_at(s[2] + i) - f[3] * pair_at(s[3] + i);
      std::memcpy(target + i, &rest, sizeof(rest));
    }
    if (i < count) target[i] = target[i] - f[0] * s[0][i] - f[1] * s[1][i] - f[2] * s[2][i] - f[3] * s[3][i];
  }
  for (; term < sum.terms; ++term)
    subtract_multiple(target, sum.factors[term * sum.factor_stride], sum.sources + term * sum.source_stride, count);
}

void subtract(Complex* target, Combination<Complex> sum, int64_t count) {
  for (int64_t term = 0; term < sum.terms; ++term)
    subtract_multiple(target, sum.factors[term * sum.factor_stride], sum.sources + term * sum.source_stride, count);
}

double inner_product(const double* a, const double* b, int64_t count) {
  Pair first{};
  Pair second{};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    first += pair_at(a + i) * pair_at(b + i);
    second += pair_at(a + i + 2) * pair_at(b + i + 2);
  }
  double sum = (first[0] + second[0]) + (first[1] + second[1]);
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

Complex inner_product(const Complex* a, const Complex* b, int64_t count) {
  Complex sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += times(conjugate(a[i]), b[i]);
  return sum;
}

}  // namespace penlight::impl::numerics
