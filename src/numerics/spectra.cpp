#include <algorithm>
#include <type_traits>

#include "numerics/eigen.h"
#include "numerics/matrix.h"
#include "numerics/vectors.h"

#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

namespace penlight::impl::numerics {
namespace {

template <class T>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

template <class Values>
void add(const Values& values, Factors& factors) {
  factors.add(values.data(), values.size());
}

template <class T>
bool hermitian_spectrum(const Dense<T>& a, bool with_vectors, Factors& factors) {
  const Eigen::SelfAdjointEigenSolver<Dense<T>> solver(
      a, with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) return false;
  add(solver.eigenvalues(), factors);
  if (with_vectors) add(solver.eigenvectors(), factors);
  return true;
}

// As LAPACK does, turns a complex eigenvector until its largest entry is real.
void align(Complex* vector, int64_t size) {
  const Complex largest =
      *std::max_element(vector, vector + size, [](Complex a, Complex b) { return std::norm(a) < std::norm(b); });
  if (largest.imag() == 0) return;
  const Complex turn = std::conj(largest) / std::abs(largest);
  for (int64_t i = 0; i < size; ++i) vector[i] = vector[i] == largest ? std::abs(largest) : vector[i] * turn;
}

template <class T>
bool general_spectrum(const Dense<T>& a, bool with_vectors, Factors& factors) {
  // The real solver keeps real eigenvalues exactly real, and the others in exact pairs.
  using Solver = std::conditional_t<std::is_same_v<T, double>, Eigen::EigenSolver<Dense<double>>,
                                    Eigen::ComplexEigenSolver<Dense<Complex>>>;
  const Solver solver(a, with_vectors);
  if (solver.info() != Eigen::Success) return false;
  add(solver.eigenvalues(), factors);
  if (!with_vectors) return true;
  Dense<Complex> vectors = solver.eigenvectors();
  for (int64_t column = 0; column < a.cols(); ++column) align(&vectors(0, column), a.rows());
  add(vectors, factors);
  return true;
}

// They are the larger half of the eigenvalues of a symmetric matrix that has the bidiagonal's entries beside its
// diagonal.
bool singular_values(const std::vector<double>& bidiagonal, Factors& factors) {
  const auto size = static_cast<Eigen::Index>(bidiagonal.size() + 1);
  const double largest = std::ranges::max(bidiagonal);
  Eigen::VectorXd beside(size - 1);
  for (Eigen::Index i = 0; i < size - 1; ++i) beside[i] = largest > 0 ? bidiagonal[i] / largest : 0;
  Eigen::SelfAdjointEigenSolver<Dense<double>> solver;
  solver.computeFromTridiagonal(Eigen::VectorXd::Zero(size), beside, Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) return false;
  for (Eigen::Index i = size - 1; i >= size / 2; --i) factors.add(std::max(solver.eigenvalues()[i], 0.0) * largest);
  return true;
}

template <class T>
bool singular_values_and_vectors(const Dense<T>& a, Factors& factors) {
  const Eigen::JacobiSVD<Dense<T>, Eigen::NoQRPreconditioner> solver(a, Eigen::ComputeFullU | Eigen::ComputeFullV);
  if (solver.info() != Eigen::Success) return false;
  add(solver.singularValues(), factors);
  add(solver.matrixU(), factors);
  add(solver.matrixV(), factors);
  return true;
}

}  // namespace

template <class T>
bool find_spectrum(Factorization kind, Matrix<T> a, Factors& factors) {
  const bool hermitian = kind == Factorization::HermitianEigen || kind == Factorization::HermitianValues;
  Dense<T> matrix(a.rows, a.columns);
  for (int64_t column = 0; column < a.columns; ++column) {
    for (int64_t row = 0; row < a.rows; ++row) {
      const T entry = hermitian && row < column    ? 0
                      : hermitian && row == column ? std::real(a(row, row))
                                                   : a(row, column);
      if (!Eigen::numext::isfinite(entry)) return false;
      matrix(row, column) = entry;
    }
  }
  if (hermitian) return hermitian_spectrum(matrix, kind == Factorization::HermitianEigen, factors);
  if (kind == Factorization::Svd) return singular_values_and_vectors(matrix, factors);
  if (kind > Factorization::Svd) return singular_values(bidiagonal_of(a), factors);
  return general_spectrum(matrix, kind == Factorization::GeneralEigen, factors);
}

template bool find_spectrum(Factorization, Matrix<double>, Factors&);
template bool find_spectrum(Factorization, Matrix<Complex>, Factors&);

}  // namespace penlight::impl::numerics
