#include "ops/reductions/statistics.h"

#include <algorithm>
#include <cmath>

#include "graph/history.h"
#include "graph/record.h"
#include "graph/recorder.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/masks.h"
#include "ops/linalg/matmul.h"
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

Tensor root(const Tensor& squares) { return flat_at_zero(squares, sqrt(squares)); }

Tensor deviation(const Tensor& self, const OptionalDims& dims, double correction, bool keepdim) {
  return cast(root(variance(widen_fractional(self), dims, correction, keepdim)), real_dtype(self.dtype()));
}

template <auto kSpread>
TensorPair with_mean(const Tensor& self, const OptionalDims& dims, double correction, bool keepdim) {
  const Tensor spread = kSpread(self, dims, correction, keepdim);
  return {spread, reshape(cast(centre_of(widen_fractional(self), dims), self.dtype()), spread.sizes())};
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

Tensor cdist(const Tensor& x1, const Tensor& x2, double p, OptionalInt compute_mode) {
  require(x1.rank() >= 2 && x2.rank() >= 2 && x1.size(-1) == x2.size(-1), "expected rows of one length, got {} and {}",
          x1, x2);
  require(p >= 0, "p must not be negative, got {}", p);
  // As PyTorch does it for so many rows, unless it is told not to.
  const bool multiplies = compute_mode == 1 || (compute_mode != 2 && std::max(x1.size(-2), x2.size(-2)) > 25);
  if (p == 2 && multiplies && x1.dtype() == DType::Float32 && x2.dtype() == DType::Float32 && !is_tracked(x1) &&
      !is_tracked(x2)) {
    const auto squares = [](const Tensor& x) { return sum(x * x, Dims{-1}, true); };
    const Tensor across = transpose(x2, -2, -1);
    return contiguous(sqrt(maximum(matmul(x1 * -2, across) + squares(x1) + transpose(squares(x2), -2, -1), 0)));
  }
  // The differences of all pairs would take the result's memory times the length of a row.
  constexpr int64_t kMostDifferences = 1 << 18;
  const Dims batch = broadcast_shapes(x1.sizes().slice(0, x1.rank() - 2), x2.sizes().slice(0, x2.rank() - 2));
  const int64_t for_one_row = std::max<int64_t>(numel(concat(batch, {x2.size(-2), x2.size(-1)})), 1);
  const int64_t rows = Recorder::current().is_tracking() ? x1.size(-2) : ceil_div(kMostDifferences, for_one_row);
  const auto distances = [&](const Tensor& some) {
    return vector_norm(unsqueeze(some, -2) - unsqueeze(x2, -3), p, Dims{-1}, false);
  };
  if (rows >= x1.size(-2)) return distances(x1);
  Tensor result;
  for (int64_t first = 0; first < x1.size(-2); first += rows) {
    Tensor part = distances(slice(x1, -2, first, first + rows, 1));
    if (first == 0) result = full(concat(batch, {x1.size(-2), x2.size(-2)}), 0, part.dtype());
    write(slice(result, -2, first, first + rows, 1), std::move(part));
    Recorder::current().flush_if_long();
  }
  return result;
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
}

Tensor pdist(const Tensor& self, double p) {
  require(self.rank() == 2, "expected a matrix, got {}", self);
  const Tensor row = iota(self.size(0));
  return index_select(flatten(cdist(self, self, p, 2)), 0, flat_nonzero(unsqueeze(row, 1) < row));
}

Tensor renorm(const Tensor& self, const Scalar& p, int64_t dim, const Scalar& limit) {
  require(self.rank() >= 2 && p.to_double() > 0 && limit.to_double() >= 0,
          "expected 2 or more dimensions, p above 0 and a limit of at least 0, got {}, {} and {}", self, p, limit);
  Dims others = Dims::iota(self.rank());
  others.erase(wrap_dim(dim, self.rank()));
  const Tensor norms = vector_norm(self, p.to_double(), others, true);
  return self * where(norms > limit, limit / (norms + 1e-7), 1);
}

// The rows are variables, and the columns observations.
Tensor cov(const Tensor& self, int64_t correction, const OptionalTensor& frequencies,
           const OptionalTensor& importances) {
  require(self.rank() <= 2 && self.dtype() != DType::Bool, "expected numbers in at most 2 dimensions, got {}", self);
  const Tensor x = cast(self.rank() == 2 ? self : reshape(self, {1, self.numel()}), fractional_dtype(self.dtype()));
  Tensor weights = repeated(1, {x.size(1)}, real_dtype(x.dtype()));
  for (const OptionalTensor& given : {frequencies, importances}) {
    if (!given) continue;
    require(given->rank() <= 1 && given->numel() == x.size(1) && !item(any(*given < 0, {}, false)).to_bool(),
            "expected {} weights that are not negative, got {}", x.size(1), *given);
    weights = weights * cast(*given, weights.dtype());
  }
  const Tensor total = sum(weights);
  const Tensor centred = x - sum(x * weights, Dims{1}, true) / total;
  const Tensor freedom =
      importances && correction != 0 ? total - correction * sum(weights * *importances) / total : total - correction;
  // As in PyTorch, one observation has no spread, however its weight rounds.
  const Tensor products =
      matmul(x.size(1) == 1 && !frequencies ? centred * 0 : centred, conj(transpose(centred * weights, 0, 1)));
  return cast(reshape(products / maximum(freedom, 0), x.size(0) == 1 ? Dims() : products.sizes()), x.dtype());
}

Tensor corrcoef(const Tensor& self) {
  const Tensor c = cov(self, 1, {}, {});
  if (c.rank() == 0) return c / c;
  const Tensor deviations = sqrt(real(diagonal(c, 0, 0, 1)));
  const Tensor r = c / unsqueeze(deviations, 1) / deviations;
  return is_complex(r.dtype()) ? view_as_complex(clamp(view_as_real(r), -1, 1)) : clamp(r, -1, 1);
}

}  // namespace

Tensor centre_of(const Tensor& x, const OptionalDims& dims) {
  const Tensor rough = mean(x.detached(), dims, true);
  return rough + mean(x - rough, dims, true);
}

Tensor variance(const Tensor& self, const OptionalDims& dims, double correction, bool keepdim) {
  const Tensor x = widen_fractional(self);
  const double freedom = std::max(0.0, static_cast<double>(reduced_count(x, dims)) - correction);
  return cast(sum(squared_magnitude(x - centre_of(x, dims)), dims, keepdim) / freedom, real_dtype(self.dtype()));
}

Tensor vector_norm(const Tensor& self, double order, const OptionalDims& dims, bool keepdim) {
  const Tensor x = widen_fractional(self);
  const auto compute = [&] {
    if (order == 2) return root(sum(squared_magnitude(x), dims, keepdim));
    if (order == 1) return sum(abs(x), dims, keepdim);
    if (order == 0)
      return is_tracked(x) ? sum(unary(ElementOp::Sign, abs(x)), dims, keepdim) : sum(ne(x, 0), dims, keepdim);
    if (std::isinf(order)) return reduce(abs(x), order > 0 ? Reduction::Max : Reduction::Min, dims, keepdim);
    const Tensor powers = sum(flat_at_zero(x, pow(abs(x), order)), dims, keepdim);
    return flat_at_zero(powers, pow(powers, 1 / order));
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
  ops.add("aten::pdist(Tensor self, float p=2.) -> Tensor", pdist);
  ops.add("aten::_pdist_forward(Tensor self, float p=2.) -> Tensor", pdist);
  ops.add(
      "aten::dist(Tensor self, Tensor other, Scalar p=2) -> Tensor",
      [](const Tensor& self, const Tensor& other, const Scalar& p) { return norm(self - other, p, {}, false, {}); });
  ops.add("aten::renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor", renorm, kInPlace);
  ops.add("aten::cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor", cov);
  ops.add("aten::corrcoef(Tensor self) -> Tensor", corrcoef);
}

}  // namespace penlight::impl
