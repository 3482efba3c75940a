#pragma once

#include <cstdint>
#include <vector>

#include "graph/primitives.h"

namespace penlight::impl {

/// What a Factorize primitive makes of each matrix A of M by N, with K the smaller of the two. The packed forms are
/// LAPACK's, which PyTorch hands to models: pivots count from 1, and `info` is 0 unless something went wrong.
enum class Factorization : int64_t {
  Lu,  // L and U in one matrix, K pivots, and as `info` the first pivot that is 0.
  Qr,  // R with the Householder vectors below it, and their K scales.
  // The rest take square matrices, and those up to HermitianValues read only the lower triangle.
  Cholesky,         // L, and as `info` the order of the first leading minor that is not positive definite.
  SymmetricLdl,     // Bunch and Kaufman's L and D in one matrix, N pivots, and `info` as for Lu.
  HermitianLdl,     // The same.
  HermitianEigen,   // Real eigenvalues in rising order, their vectors as columns, and `info`.
  HermitianValues,  // The same without vectors.
  GeneralEigen,     // Complex eigenvalues in no order, their vectors as columns, and `info`.
  GeneralValues,    // The same without vectors.
  Svd,              // Singular values in falling order, U, V, and `info`.
  SingularValues,   // The same without U and V.
};

/// One part of the result for one matrix. A factor that is a matrix lies column by column.
struct Factor {
  enum class Entries { Integer, Real, Complex };
  Dims sizes;
  Entries entries;

  /// How many floats it takes.
  int64_t length() const { return numel(sizes) * (entries == Entries::Complex ? 2 : 1); }
};

/// The parts of the result, in order.
std::vector<Factor> factors_of(const Factorize& factorize, int64_t rows, int64_t columns);

}  // namespace penlight::impl
