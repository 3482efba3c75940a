#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// The elements of sorted rows at fractional ranks.
Tensor at_ranks(const Tensor& sorted, const Tensor& ranks, std::string_view interpolation) {
  const auto at = [&](ElementOp rounding) { return gather(sorted, -1, cast(unary(rounding, ranks), DType::Int64)); };
  if (interpolation == "lower") return at(ElementOp::Floor);
  if (interpolation == "higher") return at(ElementOp::Ceil);
  if (interpolation == "nearest") return at(ElementOp::Round);
  require(interpolation == "linear" || interpolation == "midpoint", "there is no interpolation '{}'", interpolation);
  const Tensor share = interpolation == "linear" ? ranks - unary(ElementOp::Floor, ranks) : literal(0.5, ranks.dtype());
  const Tensor low = at(ElementOp::Floor);
  const Tensor high = at(ElementOp::Ceil);
  return where(share < 0.5, low + share * (high - low), high - (high - low) * (1 - share));
}

Tensor quantile(bool ignore_nan, const Tensor& self, const Term& q, OptionalInt dim, bool keepdim,
                std::string_view interpolation) {
  require(self.numel() > 0 && (self.dtype() == DType::Float32 || self.dtype() == DType::Float64),
          "expected float32 or float64 with at least one element, got {}", self);
  require(q.rank() <= 1, "q must be a number or a vector");
  for (const double share : q.is_tensor() ? read_doubles(q.tensor()) : std::vector{q.number().to_double()}) {
    require(share >= 0 && share <= 1, "q must be from 0 to 1, got {}", share);
  }
  const Tensor rows = dim ? to_rows(self, *dim) : flatten(self);
  const int64_t last = rows.size(-1) - 1;
  const Tensor missing = sum(isnan(rows), Dims{-1}, true);
  const Tensor shares = flatten(q.as(self.dtype()));
  // NaN is sorted to the end.
  const Tensor ranks = ignore_nan ? shares * maximum(last - missing, 0) : where(missing > 0, last, shares * last);
  const Tensor values = at_ranks(gather(rows, -1, argsort(rows, -1, false)), ranks, interpolation);

  Dims sizes = rows.sizes().slice(0, rows.rank() - 1);
  if (keepdim && !dim) sizes = Dims::filled(self.rank(), 1);
  if (keepdim && dim && self.rank() > 0) sizes.insert(wrap_dim(*dim, self.rank()), 1);
  if (q.rank() == 1) sizes.insert(0, shares.numel());
  return reshape(movedim(contiguous(values), -1, 0), sizes);
}

template <bool kIgnoreNan>
void add_quantile(Registry& ops, std::string_view name) {
  for (const std::string_view head : {"(Tensor self, Tensor q", ".scalar(Tensor self, float q"}) {
    ops.add(
        fmt::format("aten::{}{}, int? dim=None, bool keepdim=False, *, str interpolation='linear') -> Tensor", name,
                    head),
        [](const Tensor& self, const Term& q, OptionalInt dim, bool keepdim, std::string_view interpolation) {
          return quantile(kIgnoreNan, self, q, dim, keepdim, interpolation);
        },
        kOut);
  }
}

}  // namespace

void add_quantiles(Registry& ops) {
  add_quantile<false>(ops, "quantile");
  add_quantile<true>(ops, "nanquantile");
}

}  // namespace penlight::impl
