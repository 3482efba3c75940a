// Singular vectors and eigenvectors are defined only up to a factor, so these check what defines them.
#include <gtest/gtest.h>

#include <random>

#include "graph/record.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/harness.h"
#include "ops/linalg/factors.h"
#include "ops/linalg/matmul.h"
#include "ops/reductions/statistics.h"
#include "ops/shapes/views.h"
#include "support/runtime.h"

namespace penlight::impl {
namespace {

Tensor random_matrices(int64_t rows, int64_t columns, DType dtype) {
  std::mt19937 engine(rows * 31 + columns);
  std::vector<Scalar> values;
  for (int64_t i = 0; i < 4 * rows * columns; ++i) values.emplace_back(static_cast<double>(engine() % 65) / 32 - 1);
  return make_tensor(dtype, View::contiguous({2, rows, columns}), values);
}

void expect_close(const Tensor& got, const Tensor& expected) {
  ASSERT_EQ(to_string(got.sizes()), to_string(expected.sizes()));
  EXPECT_LT(item(vector_norm(got - expected, HUGE_VAL, {}, false)).to_double(),
            real_dtype(got.dtype()) == DType::Float64 ? 1e-12 : 1e-5);
}

void expect_orthonormal_columns(const Tensor& x) {
  expect_close(matmul(adjoint(x), x), identity({2}, x.size(-1), x.size(-1), x.dtype()));
}

class Decompositions : public testing::TestWithParam<DType> {
  TestRuntime runtime_;
};

TEST_P(Decompositions, SingularVectorsRebuildTheMatrix) {
  for (const Dims& shape : {Dims{5, 5}, Dims{7, 3}, Dims{2, 6}}) {
    for (const bool full : {false, true}) {
      const Tensor a = random_matrices(shape[0], shape[1], GetParam());
      const auto [u, s, vh] = svd(a, full);
      EXPECT_EQ(u.size(-1), full ? shape[0] : s.size(-1));
      EXPECT_EQ(vh.size(-2), full ? shape[1] : s.size(-1));
      expect_orthonormal_columns(u);
      expect_orthonormal_columns(adjoint(vh));
      expect_close(matmul(narrow(u, -1, 0, s.size(-1)) * unsqueeze(s, -2), narrow(vh, -2, 0, s.size(-1))), a);
    }
  }
}

TEST_P(Decompositions, EigenvectorsAreOnlyScaled) {
  const Tensor general = random_matrices(6, 6, GetParam());
  const Tensor hermitian = general + adjoint(general);
  for (const auto& [name, a] : {std::pair{"aten::linalg_eig", general}, {"aten::linalg_eigh", hermitian}}) {
    const Operator& op = operator_named(name);
    const Value result = op.call(with_defaults(op, {a}));
    const Tensor vectors = result.items()[1].to_tensor();
    expect_close(matmul(cast(a, vectors.dtype()), vectors), vectors * unsqueeze(result.items()[0].to_tensor(), -2));
    expect_close(vector_norm(vectors, 2, Dims{-2}, false), expand(literal(1, DType::Float32), {2, 6}));
    if (a.is(hermitian)) expect_orthonormal_columns(vectors);
  }
}

INSTANTIATE_TEST_SUITE_P(Operators, Decompositions,
                         testing::Values(DType::Float32, DType::Float64, DType::Complex64, DType::Complex128),
                         [](const auto& dtype) { return std::string(name_of(dtype.param)); });

}  // namespace
}  // namespace penlight::impl
