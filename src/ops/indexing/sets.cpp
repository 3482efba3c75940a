// Distinct elements, and membership.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/masks.h"
#include "ops/indexing/sorting.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// Of the slices along `dim`: one of each run of equal ones, the run of each, and the length of each run.
TensorTriple runs_of(const Tensor& x, int64_t dim) {
  const Tensor differences = ne(slice(x, dim, 1, {}, 1), slice(x, dim, 0, -1, 1));
  const Tensor changes =
      x.rank() == 1 ? differences : any(flatten(movedim(differences, dim, 0), 1, -1), Dims{1}, false);
  const Tensor is_first = x.size(dim) == 0 ? changes : pad_dim(changes, 0, 1, 0, true);
  const Tensor starts = flat_nonzero(is_first);
  const Tensor ends = slice(pad_dim(starts, 0, 0, 1, Scalar(x.size(dim))), 0, 1, {}, 1);
  return {index_select(x, dim, starts), cumsum(is_first, 0) - 1, ends - starts};
}

// Integers that are in the order of the elements. Unlike NaN, they are safe to sort by.
std::vector<int64_t> sort_keys(const Tensor& x) {
  require_real(x);
  if (!is_floating(x.dtype())) return read_integers(x);
  std::vector<int64_t> keys;
  for (const double value : read_doubles(x)) {
    const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
    keys.push_back(value < 0 ? -magnitude : magnitude);
  }
  return keys;
}

Tensor lexicographic_order(const Tensor& x, int64_t dim) {
  if (x.rank() == 1) return argsort(x, dim, false);
  const std::vector<int64_t> keys = sort_keys(movedim(x, dim, 0));
  require(!keys.empty() || x.size(dim) == 0, "cannot compare the empty slices of {}", x);
  std::vector<int64_t> order(x.size(dim));
  std::iota(order.begin(), order.end(), 0);
  const size_t length = keys.size() / std::max<size_t>(order.size(), 1);
  const auto row = [&](int64_t i) { return std::span(keys).subspan(i * length, length); };
  std::ranges::sort(order, std::ranges::lexicographical_compare, row);
  return host_vector(order);
}

TensorTriple distinct_slices(const Tensor& x, int64_t dim) {
  const Tensor order = lexicographic_order(x, dim);
  const auto [values, runs, counts] = runs_of(index_select(x, dim, order), dim);
  return {values, index_update(runs, 0, order, runs, false), counts};
}

// As PyTorch lays out the distinct slices.
TensorTriple slice_after_slice(TensorTriple results, int64_t dim) {
  Tensor& values = std::get<0>(results);
  values = movedim(contiguous(movedim(values, dim, 0)), 0, dim);
  return results;
}

Tensor if_wanted(bool wanted, const Tensor& result) { return wanted ? result : iota(0); }

TensorTriple unique(const Tensor& self, Unused /*sorted*/, bool return_inverse, bool return_counts) {
  const auto [values, inverse, counts] = distinct_slices(flatten(self), 0);
  return {values, if_wanted(return_inverse || return_counts, reshape(inverse, self.sizes())),
          if_wanted(return_counts, counts)};
}

TensorTriple unique_consecutive(const Tensor& self, bool return_inverse, bool return_counts, OptionalInt dim) {
  if (dim && self.rank() > 1) return slice_after_slice(runs_of(self, *dim), *dim);
  const auto [values, runs, counts] = runs_of(flatten(self), dim.value_or(0));
  return {values, if_wanted(return_inverse || dim, reshape(runs, self.sizes())),
          if_wanted(return_counts || dim, counts)};
}

Tensor isin(const Term& elements, const Term& members, Unused /*assume_unique*/, bool invert) {
  const DType dtype = result_type(elements, members);
  const Tensor x = elements.as(dtype);
  const Tensor set = flatten(members.as(dtype));
  if (set.numel() == 0) return full(x.sizes(), invert, DType::Bool);
  const Tensor sorted = index_select(set, 0, argsort(set, 0, false));
  const Tensor searchable = is_floating(dtype) ? where(isnan(sorted), HUGE_VAL, sorted) : sorted;
  const Tensor nearest =
      index_select(sorted, 0, minimum(search_sorted(searchable, flatten(x), false), set.numel() - 1));
  return contiguous((invert ? ne : eq)(reshape(nearest, x.sizes()), x));
}

}  // namespace

void add_sets(Registry& ops) {
  constexpr std::string_view kWanted = "bool return_inverse=False, bool return_counts=False";
  constexpr std::string_view kThree = "(Tensor, Tensor, Tensor)";
  ops.add("aten::_unique(Tensor self, bool sorted=True, bool return_inverse=False) -> (Tensor, Tensor)",
          [](const Tensor& self, Unused sorted, bool return_inverse) {
            const auto [values, inverse, counts] = unique(self, sorted, return_inverse, false);
            return TensorPair{values, inverse};
          });
  ops.add(fmt::format("aten::_unique2(Tensor self, bool sorted=True, {}) -> {}", kWanted, kThree), unique);
  ops.add(fmt::format("aten::unique_dim(Tensor self, int dim, bool sorted=True, {}) -> {}", kWanted, kThree),
          [](const Tensor& self, int64_t dim, Unused /*sorted*/, Unused /*inverse*/, Unused /*counts*/) {
            return slice_after_slice(distinct_slices(self, dim), dim);
          });
  ops.add(fmt::format("aten::unique_consecutive(Tensor self, {}, int? dim=None) -> {}", kWanted, kThree),
          unique_consecutive);
  ops.add(fmt::format("aten::unique_dim_consecutive(Tensor self, int dim, {}) -> {}", kWanted, kThree),
          [](const Tensor& self, int64_t dim, Unused /*inverse*/, Unused /*counts*/) {
            return unique_consecutive(self, true, true, dim);
          });
  for (const std::string_view head :
       {"Tensor_Tensor(Tensor elements, Tensor test_elements", "Tensor_Scalar(Tensor elements, Scalar test_element",
        "Scalar_Tensor(Scalar element, Tensor test_elements"}) {
    ops.add(fmt::format("aten::isin.{}, *, bool assume_unique=False, bool invert=False) -> Tensor", head), isin, kOut);
  }
}

}  // namespace penlight::impl
