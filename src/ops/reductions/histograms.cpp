#include <algorithm>
#include <cmath>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

using Range = std::optional<std::vector<double>>;

Tensor bincount(const Tensor& self, const OptionalTensor& weights, int64_t min_length) {
  require(self.rank() == 1 && is_integer(self.dtype()), "expected a vector of integers, got {}", self);
  require(!weights || weights->sizes() == self.sizes(), "the weights must have the shape of {}", self);
  const int64_t top = self.numel() == 0 ? -1 : item(reduce(self, Reduction::Max, {}, false)).to_int();
  const DType dtype = !weights ? DType::Int64 : weights->dtype() == DType::Float32 ? DType::Float32 : DType::Float64;
  const Tensor zeros = repeated(0, {std::max(std::min(top, kMaxElements) + 1, min_length)}, dtype);
  return index_update(zeros, 0, widen(self), (weights ? Term(*weights) : Term(1)).as(dtype), true);
}

// The weight that falls into each of `count` bins. What is not `inside` is left out.
Tensor tally(const Tensor& bins, const Tensor& inside, const Term& weights, int64_t count, DType dtype) {
  const Tensor zeros = repeated(0, {count + 1}, dtype);
  return narrow(index_update(zeros, 0, where(inside, bins, count), weights.as(dtype), true), 0, 0, count);
}

std::pair<double, double> extremes_of(const Tensor& x) {
  return {item(reduce(x, Reduction::Min, {}, false)).to_double(),
          item(reduce(x, Reduction::Max, {}, false)).to_double()};
}

// A range of one point is widened by `margin`.
std::pair<double, double> checked_range(std::pair<double, double> range, int64_t bins, double margin) {
  const auto [low, high] = range;
  require(bins > 0 && bins < kMaxElements, "the number of bins must be positive, got {}", bins);
  require(std::isfinite(low) && std::isfinite(high) && low <= high, "there are no bins from {} to {}", low, high);
  return low < high ? range : std::pair{low - margin, high + margin};
}

Tensor histc(const Tensor& self, int64_t bins, const Scalar& min, const Scalar& max) {
  const Tensor x = flatten(widen_floats(self));
  const std::pair given = {min.to_double(), max.to_double()};
  const auto [low, high] =
      checked_range(given.first == given.second && x.numel() > 0 ? extremes_of(x) : given, bins, 1);
  const Tensor start = parameter(low, x.dtype());
  const Tensor end = parameter(high, x.dtype());
  const Tensor place = minimum(cast((x - start) * bins / (end - start), DType::Int64), bins - 1);
  return cast(tally(place, (x >= start) & (x <= end), 1, bins, x.dtype()), self.dtype());
}

// `self` is [..., dimensions]. `bins` is a count for all of those, or a list with a count or edges for each.
std::tuple<Tensor, Tensors> histogramdd(const Tensor& self, const Value& bins, const Range& range,
                                        const OptionalTensor& weight, bool density) {
  require(self.rank() >= 2 && is_floating(self.dtype()), "expected rows of floating-point coordinates, got {}", self);
  const Tensor points = flatten(self, 0, -2);
  const int64_t rank = points.size(1);
  require(!bins.is_sequence() || std::ssize(bins.items()) == rank, "expected bins for {} dimensions", rank);
  require(!range || std::ssize(*range) == 2 * rank, "expected a range of {} values", 2 * rank);
  Tensors edges;
  Dims sizes;
  Tensor cell = repeated(0, {points.size(0)}, DType::Int64);
  Tensor inside = literal(true, DType::Bool);
  for (int64_t dim = 0; dim < rank; ++dim) {
    const Tensor x = select(points, 1, dim);
    const Value& how = bins.is_sequence() ? bins.items()[dim] : bins;
    if (how.is_tensor()) {
      edges.push_back(how.to_tensor());
    } else {
      const std::pair given = range ? std::pair{(*range)[2 * dim], (*range)[2 * dim + 1]} : std::pair{0.0, 1.0};
      const auto [low, high] = checked_range(!range && x.numel() > 0 ? extremes_of(x) : given, how.to_int(), 0.5);
      edges.push_back(linspace(low, high, how.to_int() + 1, self.dtype()));
    }
    const Tensor& edge = edges.back();
    require(edge.rank() == 1 && edge.numel() > 1, "the edges of bins must be a vector of 2 or more, got {}", edge);
    sizes.push_back(edge.numel() - 1);
    cell = cell * sizes.back() + minimum(search_sorted(edge, x, true), sizes.back()) - 1;
    inside = inside & (x >= select(edge, 0, 0)) & (x <= select(edge, 0, -1));
  }
  const Term weights = weight ? Term(reshape(*weight, cell.sizes())) : Term(1);
  Tensor result = reshape(tally(cell, inside, weights, numel(sizes), self.dtype()), sizes);
  if (!density) return {result, edges};
  result = result / sum(result);
  for (int dim = 0; dim < rank; ++dim) {
    result = result / along(slice(edges[dim], 0, 1, {}, 1) - slice(edges[dim], 0, 0, -1, 1), dim, sizes.size());
  }
  return {result, edges};
}

TensorPair histogram(const Tensor& self, const Value& bins, const Range& range, const OptionalTensor& weight,
                     bool density) {
  const auto [counts, edges] = histogramdd(unsqueeze(flatten(self), 1), bins, range, weight, density);
  return {counts, copy_of(edges[0])};
}

}  // namespace

void add_histograms(Registry& ops) {
  constexpr std::string_view kWeights = "Tensor? weight=None, bool density=False";
  ops.add("aten::bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor", bincount);
  ops.add("aten::histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor", histc, kOut);
  ops.add(fmt::format("aten::histogram.bins_tensor(Tensor self, Tensor bins, *, {}) -> (Tensor, Tensor)", kWeights),
          [](const Tensor& self, const Value& bins, const OptionalTensor& weight, bool density) {
            return histogram(self, bins, {}, weight, density);
          });
  ops.add(
      fmt::format("aten::histogram.bin_ct(Tensor self, int bins=100, *, float[]? range=None, {}) -> (Tensor, Tensor)",
                  kWeights),
      histogram);
  for (const std::string_view head :
       {"(Tensor self, int[]", ".int_bins(Tensor self, int", ".TensorList_bins(Tensor self, Tensor[]"}) {
    ops.add(fmt::format("aten::histogramdd{} bins, float[]? range=None, {}) -> (Tensor, Tensor[])", head, kWeights),
            histogramdd);
  }
}

}  // namespace penlight::impl
