#include "ops/reductions/statistics.h"

#include <algorithm>
#include <cmath>

#include "graph/record.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

Tensor squared_magnitude(const Tensor& x) {
  if (!is_complex(x.dtype())) return x * x;
  const Tensor pairs = view_as_real(x);
  return sum(pairs * pairs, Dims{-1});
}

Tensor widen_fractional(const Tensor& x) { return is_complex(x.dtype()) ? x : widen_floats(x); }

Tensor deviation(const Tensor& self, const OptionalDims& dims, double correction, bool keepdim) {
  return cast(sqrt(variance(widen_fractional(self), dims, correction, keepdim)), real_dtype(self.dtype()));
}

template <auto kSpread>
TensorPair with_mean(const Tensor& self, const OptionalDims& dims, double correction, bool keepdim) {
  return {kSpread(self, dims, correction, keepdim), mean(self, dims, keepdim)};
}

template <auto kSpread>
void add_spread(Registry& ops, std::string_view name, std::string_view result) {
  ops.add(fmt::format("aten::{}(Tensor self, bool unbiased=True) -> {}", name, result),
          [](const Tensor& self, bool unbiased) { return kSpread(self, {}, unbiased ? 1 : 0, false); });
  ops.add(
      fmt::format("aten::{}.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> {}", name, result),
      [](const Tensor& self, const OptionalDims& dims, bool unbiased, bool keepdim) {
        return kSpread(self, dims, unbiased ? 1 : 0, keepdim);
      });
  ops.add(
      fmt::format(
          "aten::{}.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False) -> {}",
          name, result),
      [](const Tensor& self, const OptionalDims& dims, std::optional<Scalar> correction, bool keepdim) {
        return kSpread(self, dims, correction.value_or(1).to_double(), keepdim);
      });
}

Tensor norm(const Tensor& self, const std::optional<Scalar>& order, const OptionalDims& dims, bool keepdim,
            OptionalDType dtype) {
  return vector_norm(cast(self, dtype.value_or(self.dtype())), order.value_or(2).to_double(), dims, keepdim);
}

[[noreturn]] void fail_for_singular_values() {
  fail_with_hint(ErrorCode::Unsupported, "use the Frobenius norm, or an order of 1 or infinity",
                 "matrix norms that need singular values are not supported");
}

Tensor matrix_norm(const Tensor& self, const Value& order, const Dims& dims, bool keepdim, OptionalDType dtype) {
  require(self.rank() >= 2 && dims.size() == 2, "a matrix norm needs 2 dimensions, got {} of {}", dims, self);
  if (!order.is_number()) {
    if (order.to_text() == "nuc") fail_for_singular_values();
    require(order.to_text() == "fro", "there is no matrix norm '{}'", order.to_text());
    return norm(self, 2, dims, keepdim, dtype);
  }
  const double p = order.to_scalar().to_double();
  if (std::abs(p) == 2) fail_for_singular_values();
  require(std::abs(p) == 1 || std::isinf(p), "there is no matrix norm of order {}", p);
  const Tensor sums = norm(self, 1, Dims{dims[std::isinf(p) ? 1 : 0]}, true, dtype);
  return reduce(sums, p > 0 ? Reduction::Max : Reduction::Min, dims, keepdim);
}

Tensor linalg_norm(const Tensor& self, const Value& order, const OptionalDims& dims, bool keepdim,
                   OptionalDType dtype) {
  if (order.is_none()) return norm(self, 2, dims, keepdim, dtype);
  const Dims chosen = dims.value_or(Dims::iota(self.rank()));
  if (chosen.size() == 1) return norm(self, order.to_scalar(), chosen, keepdim, dtype);
  return matrix_norm(self, order, chosen, keepdim, dtype);
}

Tensor cosine_similarity(const Tensor& x1, const Tensor& x2, int64_t dim, double eps) {
  const Dims sizes = broadcast_shapes(x1.sizes(), x2.sizes());
  const auto unit = [&](const Tensor& x) {
    return x / maximum(vector_norm(expand(x, sizes), 2, Dims{dim}, true), eps);
  };
  return sum(unit(x1) * unit(x2), Dims{dim});
}

Tensor pairwise_distance(const Tensor& x1, const Tensor& x2, double p, double eps, bool keepdim) {
  return vector_norm(x1 - x2 + eps, p, Dims{-1}, keepdim);
}

Tensor cdist(const Tensor& x1, const Tensor& x2, double p, Unused /*compute_mode*/) {
  require(x1.rank() >= 2 && x2.rank() >= 2 && x1.size(-1) == x2.size(-1), "expected rows of one length, got {} and {}",
          x1, x2);
  require(p >= 0, "p must not be negative, got {}", p);
  return vector_norm(unsqueeze(x1, -2) - unsqueeze(x2, -3), p, Dims{-1}, false);
}

void add_norms(Registry& ops) {
  using Order = std::optional<Scalar>;
  ops.add("aten::norm.Scalar(Tensor self, Scalar p=2) -> Tensor",
          [](const Tensor& self, const Scalar& p) { return norm(self, p, {}, false, {}); });
  ops.add(
      "aten::norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False) -> Tensor",
      [](const Tensor& self, const Order& p, const Dims& dims, bool keepdim) {
        return norm(self, p, dims, keepdim, {});
      },
      kOut.named("out"));
  ops.add(
      "aten::norm.ScalarOpt_dim_dtype(Tensor self, Scalar? p, int[1] dim, bool keepdim, *, ScalarType dtype) -> Tensor",
      [](const Tensor& self, const Order& p, const Dims& dims, bool keepdim, DType dtype) {
        return norm(self, p, dims, keepdim, dtype);
      },
      kOut.named("dtype_out"));
  ops.add("aten::norm.ScalarOpt_dtype(Tensor self, Scalar? p, *, ScalarType dtype) -> Tensor",
          [](const Tensor& self, const Order& p, DType dtype) { return norm(self, p, {}, false, dtype); });
  // PyTorch 2 dropped this overload, but older files call it.
  ops.add("aten::frobenius_norm(Tensor self) -> Tensor",
          [](const Tensor& self) { return vector_norm(self, 2, {}, false); });
  ops.add(
      "aten::frobenius_norm.dim(Tensor self, int[1] dim, bool keepdim=False) -> Tensor",
      [](const Tensor& self, const Dims& dims, bool keepdim) { return vector_norm(self, 2, dims, keepdim); },
      kOut.named("out"));

  const auto linalg = [](std::string_view head) {
    return fmt::format("aten::linalg_{}, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor", head);
  };
  ops.add(
      linalg("vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None"),
      [](const Tensor& self, const Scalar& p, const OptionalDims& dims, bool keepdim, OptionalDType dtype) {
        return norm(self, p, dims, keepdim, dtype);
      },
      kOut);
  ops.add(linalg("matrix_norm(Tensor self, Scalar ord, int[] dim=[-2, -1]"), matrix_norm, kOut);
  ops.add(linalg("matrix_norm.str_ord(Tensor self, str ord='fro', int[] dim=[-2, -1]"), matrix_norm, kOut);
  ops.add(linalg("norm(Tensor self, Scalar? ord=None, int[1]? dim=None"), linalg_norm, kOut);
  ops.add(linalg("norm.ord_str(Tensor self, str ord, int[1]? dim=None"), linalg_norm, kOut);
}

}  // namespace

Tensor variance(const Tensor& self, const OptionalDims& dims, double correction, bool keepdim) {
  const Tensor x = widen_fractional(self);
  const double freedom = std::max(0.0, static_cast<double>(reduced_count(x, dims)) - correction);
  return cast(sum(squared_magnitude(x - mean(x, dims, true)), dims, keepdim) / freedom, real_dtype(self.dtype()));
}

Tensor vector_norm(const Tensor& self, double order, const OptionalDims& dims, bool keepdim) {
  const Tensor x = widen_fractional(self);
  const auto compute = [&] {
    if (order == 2) return sqrt(sum(squared_magnitude(x), dims, keepdim));
    if (order == 1) return sum(abs(x), dims, keepdim);
    if (order == 0) return sum(ne(x, 0), dims, keepdim);
    if (std::isinf(order)) return reduce(abs(x), order > 0 ? Reduction::Max : Reduction::Min, dims, keepdim);
    return pow(sum(pow(abs(x), order), dims, keepdim), 1 / order);
  };
  return cast(compute(), real_dtype(self.dtype()));
}

void add_statistics(Registry& ops) {
  add_spread<variance>(ops, "var", "Tensor");
  add_spread<deviation>(ops, "std", "Tensor");
  add_spread<with_mean<variance>>(ops, "var_mean", "(Tensor, Tensor)");
  add_spread<with_mean<deviation>>(ops, "std_mean", "(Tensor, Tensor)");
  add_norms(ops);
  ops.add("aten::cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor", cosine_similarity);
  ops.add("aten::pairwise_distance(Tensor x1, Tensor x2, float p=2., float eps=1e-06, bool keepdim=False) -> Tensor",
          pairwise_distance);
  ops.add("aten::cdist(Tensor x1, Tensor x2, float p=2., int? compute_mode=None) -> Tensor", cdist);
}

}  // namespace penlight::impl
