#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "graph/factorization.h"

// T is double or std::complex<double> throughout.

namespace penlight::impl::numerics {

/// Memory that holds a matrix column by column.
template <class T>
struct Matrix {
  T* data;
  int64_t rows;
  int64_t columns;

  T& operator()(int64_t row, int64_t column) const { return data[column * rows + row]; }
};

/// A matrix's factors, as `factors_of` lays them out.
class Factors {
 public:
  void add(double value) { values_.push_back(value); }
  void add(int64_t value) { add(static_cast<double>(value)); }
  void add(std::complex<double> value) {
    add(value.real());
    add(value.imag());
  }
  void add(const double* values, int64_t count) { values_.insert(values_.end(), values, values + count); }
  template <class T>
  void add(const T* values, int64_t count) {
    for (int64_t i = 0; i < count; ++i) add(values[i]);
  }
  /// Room for so many more, which is good until the next addition.
  std::span<double> extend(size_t count) {
    values_.resize(values_.size() + count);
    return std::span(values_).last(count);
  }
  void clear() { values_.clear(); }
  const std::vector<double>& values() const { return values_; }

 private:
  std::vector<double> values_;
};

/// The factorizations that take a fixed number of steps. This overwrites `a`.
template <class T>
void eliminate(Factorization kind, Matrix<T> a, Factors& factors);

/// The magnitudes in a bidiagonal matrix with the singular values of `a`, which is square and is overwritten: one on
/// the diagonal and one beside it, in turn.
template <class T>
std::vector<double> bidiagonal_of(Matrix<T> a);

/// Eigenvalues and singular values, without `info`, of a square matrix that is not empty. Returns false if it is not
/// finite or the iteration does not converge.
template <class T>
bool find_spectrum(Factorization kind, Matrix<T> a, Factors& factors);

/// Replaces B, of `size` by `columns`, with the X for which A X = B. Both A and B lie row by row.
template <class T>
void substitute(const SolveTriangular& solve, const T* a, T* b, int64_t size, int64_t columns);

}  // namespace penlight::impl::numerics
