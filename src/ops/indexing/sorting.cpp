#include "ops/indexing/sorting.h"

#include <algorithm>

#include <limits>
#include "graph/history.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

int64_t length_of(const Tensor& x, int64_t dim) { return x.rank() == 0 ? 1 : x.size(dim); }

// The elements at `positions`, which have a size of 1 in `dim`, and those positions.
TensorPair chosen(const Tensor& x, int64_t dim, const Tensor& positions, bool keepdim) {
  const Tensor values = gather(x, dim, positions);
  if (keepdim) return {values, contiguous(positions)};
  return {squeeze(values, dim), contiguous(squeeze(positions, dim))};
}

template <bool kMaximum>
TensorPair extreme_and_index(const Tensor& self, int64_t dim, bool keepdim) {
  const Tensor positions = first_extreme(self, dim, kMaximum);
  // A reduction is faster, but would share the gradient among equal elements.
  if (is_tracked(self)) return chosen(self, dim, positions, keepdim);
  return {reduce(self, kMaximum ? Reduction::Max : Reduction::Min, Dims{dim}, keepdim),
          keepdim ? positions : squeeze(positions, dim)};
}

template <bool kMaximum>
Tensor arg_extreme(const Tensor& self, OptionalInt dim, bool keepdim) {
  if (!dim) return reshape(first_extreme(flatten(self), 0, kMaximum), Dims::filled(keepdim ? self.rank() : 0, 1));
  const Tensor positions = first_extreme(self, *dim, kMaximum);
  return keepdim ? positions : squeeze(positions, *dim);
}

TensorPair sort(const Tensor& self, int64_t dim, bool descending) {
  const Tensor positions = argsort(self, dim, descending);
  return {in_order(gather(self, dim, positions), positions.view().memory_order()), positions};
}

TensorPair topk(const Tensor& self, int64_t k, int64_t dim, bool largest, Unused /*sorted*/) {
  require(k >= 0 && k <= length_of(self, dim), "k = {} is out of range for dimension {} of {}", k, dim, self);
  return chosen(self, dim, leading_positions(self, dim, self.rank() == 0 ? 1 : k, largest), true);
}

Tensor kth_position(const Tensor& self, int64_t k, int64_t dim) {
  require(k >= 1 && k <= length_of(self, dim), "k = {} is out of range for dimension {} of {}", k, dim, self);
  const Tensor positions = leading_positions(self, dim, k, false);
  return self.rank() == 0 ? positions : narrow(positions, dim, k - 1, 1);
}

TensorPair kthvalue(const Tensor& self, int64_t k, int64_t dim, bool keepdim) {
  return chosen(self, dim, kth_position(self, k, dim), keepdim);
}

TensorPair median(const Tensor& self, int64_t dim, bool keepdim) {
  const Tensor middle = kth_position(self, (length_of(self, dim) + 1) / 2, dim);
  return chosen(self, dim, where(any(isnan(self), Dims{dim}, true), first_extreme(self, dim, true), middle), keepdim);
}

TensorPair nanmedian(const Tensor& self, int64_t dim, bool keepdim) {
  const Tensor order = argsort(self, dim, false);
  const Tensor count = sum(eq(self, self), Dims{dim}, true);
  return chosen(self, dim, gather(order, dim, binary(ElementOp::Div, count - 1, 2)), keepdim);
}

template <auto kMedian>
Tensor median_of_all(const Tensor& self) {
  return self.numel() == 0 ? full({}, std::numeric_limits<double>::quiet_NaN(), self.dtype())
                           : std::get<0>(kMedian(flatten(self), 0, false));
}

// The least of the commonest values, and its last position.
TensorPair mode(const Tensor& self, int64_t dim, bool keepdim) {
  require(length_of(self, dim) > 0, "there is no mode of no elements, in dimension {} of {}", dim, self);
  const auto [sorted, order] = sort(to_rows(self, dim), -1, false);
  const Tensor place = iota(sorted.size(-1));
  const Tensor is_first = ne(sorted, index_select(sorted, -1, maximum(place - 1, 0)));
  const Tensor run_so_far = place - record(Scan{Reduction::Max}, {where(is_first, place, 0)});
  const Tensor position = gather(order, -1, first_extreme(run_so_far, -1, true));
  return chosen(self, dim, from_rows(position, dim, self.rank()), keepdim);
}

Tensor searchsorted(const Tensor& sorted, const Term& values, bool out_int32, bool right,
                    std::optional<std::string_view> side, const OptionalTensor& sorter) {
  require(!side || side == "right" || (side == "left" && !right),
          "side must be 'left' or 'right', and agree with right");
  const Tensor below = search_sorted(sorter ? gather(sorted, -1, *sorter) : sorted, values, right || side == "right");
  return cast(below, out_int32 ? DType::Int32 : DType::Int64);
}

Tensor bucketize(const Term& self, const Tensor& boundaries, bool out_int32, bool right) {
  require(boundaries.rank() == 1, "the boundaries must be a vector, got {}", boundaries);
  return searchsorted(boundaries, self, out_int32, right, {}, {});
}

}  // namespace

Tensor leading_positions(const Tensor& x, int64_t dim, int64_t count, bool descending) {
  return from_rows(record(ArgSort{count, descending ? 1 : 0}, {to_rows(widen(x), dim)}), dim, x.rank());
}

// A binary search of all values at once.
Tensor search_sorted(const Tensor& sorted, const Term& values, bool right) {
  const DType dtype = result_type(sorted, values);
  const Tensor wanted = values.as(dtype);
  const int64_t size = sorted.size(-1);
  const Tensor rows = sorted.rank() == 1 ? flatten(wanted) : wanted;
  require(rows.rank() == sorted.rank() &&
              rows.sizes().slice(0, rows.rank() - 1) == sorted.sizes().slice(0, rows.rank() - 1),
          "the boundaries {} and the values {} may differ only in their last dimension", sorted, wanted);
  Tensor below = full(rows.sizes(), 0, DType::Int64);
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))); step > 0; step /= 2) {
    const Tensor next = minimum(below + step, size);
    const Tensor boundary = gather(sorted, -1, next - 1);
    below = where(right ? boundary > rows : boundary >= rows, below, next);
  }
  return contiguous(reshape(below, wanted.sizes()));
}

Tensor first_extreme(const Tensor& x, int64_t dim, bool maximum) {
  require(length_of(x, dim) > 0, "there is no extreme of no elements, in dimension {} of {}", dim, x);
  // NaN sorts as the largest, so the minimum of floats is found as the maximum of their negatives.
  if (!maximum && is_floating(x.dtype())) return leading_positions(-x, dim, 1, true);
  return leading_positions(x, dim, 1, maximum);
}

Tensor argsort(const Tensor& self, int64_t dim, bool descending) {
  const Dims order = self.view().is_dense() ? self.view().memory_order() : Dims::iota(self.rank());
  return in_order(leading_positions(self, dim, length_of(self, dim), descending), order);
}

void add_sorting(Registry& ops) {
  constexpr std::string_view kPair = "(Tensor values, Tensor indices)";
  ops.add(fmt::format("aten::max.dim(Tensor self, int dim, bool keepdim=False) -> {}", kPair), extreme_and_index<true>);
  ops.add(fmt::format("aten::min.dim(Tensor self, int dim, bool keepdim=False) -> {}", kPair),
          extreme_and_index<false>);
  ops.add("aten::argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", arg_extreme<true>, kOut);
  ops.add("aten::argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", arg_extreme<false>, kOut);
  ops.add(fmt::format("aten::sort(Tensor self, int dim=-1, bool descending=False) -> {}", kPair), sort);
  ops.add(
      fmt::format("aten::sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> {}", kPair),
      [](const Tensor& self, Unused /*stable*/, int64_t dim, bool descending) { return sort(self, dim, descending); });
  ops.add("aten::argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor", argsort);
  ops.add("aten::argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False) -> Tensor",
          [](const Tensor& self, Unused /*stable*/, int64_t dim, bool descending) {
            return argsort(self, dim, descending);
          });
  ops.add(
      fmt::format("aten::topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> {}", kPair),
      topk);
  ops.add(fmt::format("aten::kthvalue(Tensor self, SymInt k, int dim=-1, bool keepdim=False) -> {}", kPair), kthvalue);
  ops.add("aten::median(Tensor self) -> Tensor", median_of_all<median>);
  ops.add(fmt::format("aten::median.dim(Tensor self, int dim, bool keepdim=False) -> {}", kPair), median);
  ops.add("aten::nanmedian(Tensor self) -> Tensor", median_of_all<nanmedian>);
  ops.add(fmt::format("aten::nanmedian.dim(Tensor self, int dim, bool keepdim=False) -> {}", kPair), nanmedian);
  ops.add(fmt::format("aten::mode(Tensor self, int dim=-1, bool keepdim=False) -> {}", kPair), mode);
  ops.add(
      "aten::msort(Tensor self) -> Tensor", [](const Tensor& self) { return std::get<0>(sort(self, 0, false)); }, kOut);
  for (const std::string_view kind : {"Tensor", "Scalar"}) {
    ops.add(fmt::format("aten::searchsorted.{0}(Tensor sorted_sequence, {0} self, *, bool out_int32=False, bool "
                        "right=False, str? side=None, Tensor? sorter=None) -> Tensor",
                        kind),
            searchsorted);
    ops.add(fmt::format(
                "aten::bucketize.{0}({0} self, Tensor boundaries, *, bool out_int32=False, bool right=False) -> Tensor",
                kind),
            bucketize);
  }
}

}  // namespace penlight::impl
