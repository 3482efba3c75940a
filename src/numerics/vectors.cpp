#include "numerics/vectors.h"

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
