#pragma once

#include "graph/factorization.h"
#include "ops/arguments.h"

namespace penlight::impl {

// What the operators of torch.linalg share. A matrix is the last two dimensions of a tensor.

/// The parts of a factorization, each a tensor of its own. Integers are int32.
Tensors factorize(Factorization kind, const Tensor& a);

/// The same from the result of the primitive on `a`.
Tensors unpack_factors(const Factorize& primitive, const Tensor& a, const Tensor& packed);
/// For each row of L U, the row of the matrix that it is, as [..., rows, 1]. This reads the pivots.
Tensor row_order(const Tensor& pivots, const Tensor& lu);
/// Reads the data, and throws `problem` if any matrix's `info` is not 0.
void require_success(const Tensor& info, std::string_view problem);

/// The X for which A X = B, reading one triangle of A. The batches broadcast.
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool unit_diagonal = false);

/// The conjugate transpose.
Tensor adjoint(const Tensor& x);

/// Column by column, as LAPACK leaves PyTorch's results.
Tensor by_columns(const Tensor& x);

Dims batch_of(const Tensor& matrices);
/// `matrices` with the batch that it and `batch` broadcast to.
Tensor with_batch(const Tensor& matrices, const Dims& batch);
Tensor identity(const Dims& batch, int64_t rows, int64_t columns, DType dtype);

/// Of float32, float64 or a complex dtype.
void require_matrices(const Tensor& x);
void require_square(const Tensor& x);

/// Q and R, with min(M, N) columns and rows unless `complete`.
TensorPair qr(const Tensor& a, bool complete);
Tensor singular_values(const Tensor& a);
/// U, S and the adjoint of V.
TensorTriple svd(const Tensor& a, bool full);
Tensor invert(const Tensor& a);
Tensor determinant(const Tensor& a);

}  // namespace penlight::impl
