// Models see these factors in LAPACK's packed forms, with its choice of pivots and its error codes. Eigen's classes
// give other ones, and no LU of a matrix that is not square, so these are written out.

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "numerics/matrix.h"
#include "numerics/vectors.h"

namespace penlight::impl::numerics {
namespace {

// The size by which pivots are chosen.
double weight(Complex x) { return std::abs(x.real()) + std::abs(x.imag()); }

template <class T>
void divide(T* values, T divisor, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] /= divisor;
}

// The first row, from `first` on, with the heaviest entry of a column.
template <class T>
int64_t heaviest_row(Matrix<T> a, int64_t first, int64_t column) {
  int64_t best = first;
  double most = weight(a(first, column));
  for (int64_t row = first + 1; row < a.rows; ++row) {
    if (!(weight(a(row, column)) > most)) continue;
    best = row;
    most = weight(a(row, column));
  }
  return best;
}

template <class T>
void swap_rows(Matrix<T> a, int64_t row, int64_t other, int64_t first_column) {
  for (int64_t column = first_column; column < a.columns; ++column) std::swap(a(row, column), a(other, column));
}

template <class T>
void add_lower_triangle(Matrix<T> a, Factors& factors) {
  for (int64_t column = 0; column < a.columns; ++column) std::fill_n(&a(0, column), column, 0);
  factors.add(a.data, a.rows * a.columns);
}

template <class T>
void lu(Matrix<T> a, Factors& factors) {
  constexpr int64_t kBlock = 8;
  const int64_t steps = std::min(a.rows, a.columns);
  const std::span<double> room = factors.extend(a.rows * a.columns * (std::is_same_v<T, Complex> ? 2 : 1) + steps);
  const std::span<double> pivots = room.last(steps);
  int64_t info = 0;
  // A block of columns is eliminated, and then taken out of each later column in one pass.
  for (int64_t first = 0; first < steps; first += kBlock) {
    const int64_t end = std::min(first + kBlock, steps);
    for (int64_t k = first; k < end; ++k) {
      const int64_t pivot = heaviest_row(a, k, k);
      pivots[k] = static_cast<double>(pivot + 1);
      if (pivot != k) swap_rows(a, k, pivot, 0);
      if (a(k, k) == 0.0 && info == 0) info = k + 1;
      const int64_t below = a.rows - k - 1;
      if (a(k, k) != 0.0) divide(&a(k, k) + 1, a(k, k), below);
      for (int64_t j = k + 1; j < end; ++j) subtract_multiple(&a(k, j) + 1, a(k, j), &a(k, k) + 1, below);
    }
    for (int64_t j = end; j < a.columns; ++j) {
      for (int64_t row = first + 1; row < end; ++row) {
        T rest = a(row, j);
        for (int64_t k = first; k < row; ++k) rest -= times(a(k, j), a(row, k));
        a(row, j) = rest;
      }
      subtract(&a(0, j) + end, {&a(first, j), 1, &a(0, first) + end, a.rows, end - first}, a.rows - end);
    }
  }
  std::copy_n(reinterpret_cast<const double*>(a.data), room.size() - steps, room.begin());
  factors.add(info);
}

template <class T>
void cholesky(Matrix<T> a, Factors& factors) {
  int64_t info = 0;
  for (int64_t k = 0; k < a.rows && info == 0; ++k) {
    for (int64_t j = 0; j < k; ++j) subtract_multiple(&a(k, k), conjugate(a(k, j)), &a(k, j), a.rows - k);
    const double square = std::real(a(k, k));
    if (square > 0) {
      a(k, k) = std::sqrt(square);
      divide(&a(k, k) + 1, a(k, k), a.rows - k - 1);
    } else {
      info = k + 1;
    }
  }
  add_lower_triangle(a, factors);
  factors.add(info);
}

// Turns `x` into its length, signed, and a Householder vector without its leading 1. Returns the reflection's scale.
template <class T>
T make_reflection(T* x, int64_t count) {
  double tail = std::sqrt(std::real(inner_product(x + 1, x + 1, count - 1)));
  if (tail < 1e-100 || tail > 1e100) {  // The squares may have left the range.
    tail = 0;
    for (int64_t i = 1; i < count; ++i) tail = std::hypot(tail, std::abs(x[i]));
  }
  const T head = x[0];
  if (tail == 0 && std::imag(head) == 0) return 0;
  const double length = -std::copysign(std::hypot(std::abs(head), tail), std::real(head));
  divide(x + 1, head - length, count - 1);
  x[0] = length;
  return (length - head) / length;
}

// Makes a reflection of column k from the diagonal down, and applies it to the later columns. Returns its scale.
template <class T>
T reflect_columns(Matrix<T> a, int64_t k) {
  const int64_t below = a.rows - k - 1;
  const T* vector = &a(k, k) + 1;
  const T scale = make_reflection(&a(k, k), below + 1);
  for (int64_t j = k + 1; j < a.columns; ++j) {
    T* column = &a(k, j);
    const T along = (column[0] + inner_product(vector, column + 1, below)) * conjugate(scale);
    column[0] -= along;
    subtract_multiple(column + 1, along, vector, below);
  }
  return scale;
}

template <class T>
void qr(Matrix<T> a, Factors& factors) {
  std::vector<T> scales(std::min(a.rows, a.columns));
  for (int64_t k = 0; k < std::ssize(scales); ++k) scales[k] = reflect_columns(a, k);
  factors.add(a.data, a.rows * a.columns);
  factors.add(scales.data(), std::ssize(scales));
}

struct BlockPivot {
  int64_t row;   // What the block's last row is exchanged with.
  int64_t size;  // 1 or 2.
};

// Bunch and Kaufman's rule, which bounds the growth of the entries.
template <class T>
BlockPivot choose_block(Matrix<T> a, int64_t k) {
  constexpr double kShare = 0.6403882032022076;  // (1 + sqrt(17)) / 8.
  if (k + 1 == a.rows) return {k, 1};
  const int64_t rival = heaviest_row(a, k + 1, k);
  const double diagonal = weight(a(k, k));
  const double below = weight(a(rival, k));
  if (!(diagonal < kShare * below)) return {k, 1};
  double beside_rival = 0;
  for (int64_t row = k; row < a.rows; ++row) {
    if (row != rival) beside_rival = std::max(beside_rival, weight(a(row, rival)));
  }
  if (diagonal >= kShare * below * (below / beside_rival)) return {k, 1};
  return {rival, weight(a(rival, rival)) >= kShare * beside_rival ? 1 : 2};
}

// Turns the columns below a diagonal block into multipliers, and takes their part out of the rest of the matrix.
template <class T>
void eliminate_block(Matrix<T> a, int64_t k, int64_t size) {
  const int64_t rest = k + size;
  if (size == 1) {
    divide(&a(k, k) + 1, a(k, k), a.rows - rest);
  } else {
    const T determinant = a(k, k) * a(k + 1, k + 1) - a(k, k + 1) * a(k + 1, k);
    for (int64_t row = rest; row < a.rows; ++row) {
      const T first = a(row, k);
      const T second = a(row, k + 1);
      a(row, k) = (first * a(k + 1, k + 1) - second * a(k + 1, k)) / determinant;
      a(row, k + 1) = (second * a(k, k) - first * a(k, k + 1)) / determinant;
    }
  }
  for (int64_t j = rest; j < a.columns; ++j) {
    for (int64_t i = k; i < rest; ++i) subtract_multiple(&a(rest, j), a(i, j), &a(rest, i), a.rows - rest);
  }
}

template <class T>
void ldl(Matrix<T> a, bool hermitian, Factors& factors) {
  // With both triangles at hand, an exchange is one of two rows and one of two columns.
  for (int64_t j = 0; j < a.columns; ++j) {
    for (int64_t i = 0; i < j; ++i) a(i, j) = hermitian ? conjugate(a(j, i)) : a(j, i);
  }
  std::vector<int64_t> pivots;
  int64_t info = 0;
  for (int64_t k = 0; k < a.rows; k = std::ssize(pivots)) {
    for (int64_t i = k; hermitian && i < a.rows; ++i) a(i, i) = std::real(a(i, i));
    const BlockPivot pivot = choose_block(a, k);
    pivots.insert(pivots.end(), pivot.size, pivot.size == 1 ? pivot.row + 1 : -pivot.row - 1);
    const int64_t last = k + pivot.size - 1;
    swap_rows(a, last, pivot.row, k);
    for (int64_t row = k; row < a.rows; ++row) std::swap(a(row, last), a(row, pivot.row));
    if (pivot.size == 2 || weight(a(k, k)) > 0) {
      eliminate_block(a, k, pivot.size);
    } else if (info == 0) {
      info = k + 1;
    }
  }
  add_lower_triangle(a, factors);
  factors.add(pivots.data(), std::ssize(pivots));
  factors.add(info);
}

}  // namespace

template <class T>
void eliminate(Factorization kind, Matrix<T> a, Factors& factors) {
  switch (kind) {
    case Factorization::Lu: return lu(a, factors);
    case Factorization::Qr: return qr(a, factors);
    case Factorization::Cholesky: return cholesky(a, factors);
    default: return ldl(a, kind == Factorization::HermitianLdl, factors);
  }
}

template <class T>
std::vector<double> bidiagonal_of(Matrix<T> a) {
  std::vector<double> entries;
  std::vector<T> row(a.columns);
  std::vector<T> along(a.rows);
  for (int64_t k = 0; k < a.rows; ++k) {
    reflect_columns(a, k);
    entries.push_back(std::abs(a(k, k)));
    const int64_t rest = a.rows - k - 1;
    if (rest == 0) break;
    // The same from the right, for the row beside the diagonal.
    for (int64_t j = 0; j < rest; ++j) row[j] = conjugate(a(k, k + 1 + j));
    const T scale = make_reflection(row.data(), rest);
    entries.push_back(std::abs(std::exchange(row[0], 1)));
    std::fill_n(along.begin(), rest, 0);
    subtract(along.data(), {row.data(), 1, &a(k + 1, k + 1), a.rows, rest}, rest);
    for (int64_t j = 0; j < rest; ++j)
      subtract_multiple(&a(k + 1, k + 1 + j), -scale * conjugate(row[j]), along.data(), rest);
  }
  return entries;
}

template <class T>
void substitute(const SolveTriangular& solve, const T* a, T* b, int64_t size, int64_t columns) {
  const auto row_at = [&](int64_t step) { return solve.upper != 0 ? size - 1 - step : step; };
  for (int64_t step = 0; step < size; ++step) {
    const int64_t row = row_at(step);
    const int64_t way = solve.upper != 0 ? -1 : 1;
    subtract(b + row * columns, {a + row * size + row_at(0), way, b + row_at(0) * columns, way * columns, step},
             columns);
    if (solve.unit_diagonal == 0) divide(b + row * columns, a[row * size + row], columns);
  }
}

template void eliminate(Factorization, Matrix<double>, Factors&);
template void eliminate(Factorization, Matrix<Complex>, Factors&);
template std::vector<double> bidiagonal_of(Matrix<double>);
template std::vector<double> bidiagonal_of(Matrix<Complex>);
template void substitute(const SolveTriangular&, const double*, double*, int64_t, int64_t);
template void substitute(const SolveTriangular&, const Complex*, Complex*, int64_t, int64_t);

}  // namespace penlight::impl::numerics
