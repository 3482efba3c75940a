#include "graph/factorization.h"

#include <algorithm>

namespace penlight::impl {
namespace {

// The sizes of matrices, without the dimension of a complex number's parts.
Dims matrix_sizes(const TensorType& x, bool is_complex) {
  const int rank = x.rank() - (is_complex ? 1 : 0);
  ensure((x.dtype == DType::Float32 || x.dtype == DType::Float64) && rank >= 2 && (!is_complex || x.sizes.back() == 2),
         "an operand is no batch of float matrices");
  return x.sizes.slice(0, rank);
}

}  // namespace

std::vector<Factor> factors_of(const Factorize& factorize, int64_t rows, int64_t columns) {
  using Entries = Factor::Entries;
  const Dims diagonal = {std::min(rows, columns)};
  const Factor matrix{{rows, columns}, factorize.is_complex != 0 ? Entries::Complex : Entries::Real};
  const Factor real_values{diagonal, Entries::Real};
  const Factor complex_values{diagonal, Entries::Complex};
  const Factor info{{}, Entries::Integer};
  switch (factorize.kind) {
    case Factorization::Lu:
    case Factorization::SymmetricLdl:
    case Factorization::HermitianLdl: return {matrix, {diagonal, Entries::Integer}, info};
    case Factorization::Qr: return {matrix, {diagonal, matrix.entries}};
    case Factorization::Cholesky: return {matrix, info};
    case Factorization::HermitianEigen: return {real_values, matrix, info};
    case Factorization::HermitianValues:
    case Factorization::SingularValues: return {real_values, info};
    case Factorization::GeneralEigen: return {complex_values, {matrix.sizes, Entries::Complex}, info};
    case Factorization::GeneralValues: return {complex_values, info};
    case Factorization::Svd: return {real_values, matrix, matrix, info};
  }
  fail(ErrorCode::Internal, "internal error: there is no such factorization");
}

TensorType Factorize::infer(OperandTypes in) const {
  Dims sizes = matrix_sizes(in[0], is_complex != 0);
  const int64_t columns = sizes.back();
  sizes.pop_back();
  const int64_t rows = sizes.back();
  ensure(rows == columns || kind <= Factorization::Qr, "this factorization takes square matrices");
  // Pivots are stored as floats.
  require(rows < (1 << 24) || kind != Factorization::Lu, "a matrix of {} rows is too large to factorize", rows);
  sizes.back() = 0;
  for (const Factor& factor : factors_of(*this, rows, columns)) sizes.back() += factor.length();
  return {in[0].dtype, sizes};
}

TensorType SolveTriangular::infer(OperandTypes in) const {
  const Dims a = matrix_sizes(in[0], is_complex != 0);
  Dims b = matrix_sizes(in[1], is_complex != 0);
  b.back() = b[b.size() - 2];
  ensure(in[0].dtype == in[1].dtype && a == b, "the operands of a triangular system do not fit");
  return in[1];
}

}  // namespace penlight::impl
