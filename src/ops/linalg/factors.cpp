#include "ops/linalg/factors.h"
#include "graph/record.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

Tensor as_reals(const Tensor& x) { return is_complex(x.dtype()) ? view_as_real(x) : x; }

Tensor unpack(const Tensor& floats, const Factor& factor) {
  Dims sizes = floats.sizes().slice(0, floats.rank() - 1);
  for (int dim = factor.sizes.size() - 1; dim >= 0; --dim) sizes.push_back(factor.sizes[dim]);
  const Tensor part = factor.entries == Factor::Entries::Complex
                          ? view_as_complex(reshape(copy_of(floats), concat(sizes, {2})))
                      : factor.entries == Factor::Entries::Real ? reshape(copy_of(floats), sizes)
                                                                : reshape(cast(floats, DType::Int32), sizes);
  return factor.sizes.size() == 2 ? transpose(part, -2, -1) : part;
}

}  // namespace

Tensors factorize(Factorization kind, const Tensor& a) {
  (kind <= Factorization::Qr ? require_matrices : require_square)(a);
  const Factorize primitive{kind, is_complex(a.dtype()) ? 1 : 0};
  return unpack_factors(primitive, a, record(primitive, {as_reals(a)}));
}

Tensors unpack_factors(const Factorize& primitive, const Tensor& a, const Tensor& packed) {
  Tensors parts;
  int64_t start = 0;
  for (const Factor& factor : factors_of(primitive, a.size(-2), a.size(-1))) {
    parts.push_back(unpack(narrow(packed, -1, start, factor.length()), factor));
    start += factor.length();
  }
  return parts;
}

void require_success(const Tensor& info, std::string_view problem) {
  const std::vector<int64_t> codes = read_integers(info);
  for (size_t i = 0; i < codes.size(); ++i) {
    require(codes[i] == 0 || info.rank() > 0, "the matrix {}", problem);
    require(codes[i] == 0, "matrix {} of the batch {}", i, problem);
  }
}

Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool unit_diagonal) {
  require_square(a);
  require(b.rank() >= 2 && b.dtype() == a.dtype() && b.size(-2) == a.size(-1),
          "the matrix {} and the right-hand side {} do not fit together", a, b);
  const bool in_pairs = is_complex(a.dtype());
  const Tensor x = record(SolveTriangular{upper ? 1 : 0, unit_diagonal ? 1 : 0, in_pairs ? 1 : 0},
                          {as_reals(with_batch(a, batch_of(b))), as_reals(with_batch(b, batch_of(a)))});
  return in_pairs ? view_as_complex(x) : x;
}

Tensor adjoint(const Tensor& x) { return conj(transpose(x, -2, -1)); }

Tensor by_columns(const Tensor& x) { return transpose(contiguous(transpose(x, -2, -1)), -2, -1); }

Dims batch_of(const Tensor& matrices) {
  require(matrices.rank() >= 2, "expected at least 2 dimensions, got {}", matrices);
  return matrices.sizes().slice(0, matrices.rank() - 2);
}

Tensor with_batch(const Tensor& matrices, const Dims& batch) {
  return expand(matrices, concat(broadcast_shapes(batch_of(matrices), batch), {-1, -1}));
}

Tensor identity(const Dims& batch, int64_t rows, int64_t columns, DType dtype) {
  return with_batch(cast(eq(unsqueeze(iota(rows), 1), iota(columns)), dtype), batch);
}

void require_matrices(const Tensor& x) {
  require(x.rank() >= 2 && fractional_dtype(x.dtype()) == x.dtype() && !is_half(x.dtype()),
          "expected matrices of float32, float64 or complex numbers, got {}", x);
}

void require_square(const Tensor& x) {
  require_matrices(x);
  require(x.size(-2) == x.size(-1), "expected square matrices, got {}", x);
}

}  // namespace penlight::impl
