#include <limits>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

Tensor segment_reduce(const Tensor& data, std::string_view how, const OptionalTensor& lengths,
                      const OptionalTensor& indices, const OptionalTensor& offsets, int64_t dim, Unused /*unsafe*/,
                      const std::optional<Scalar>& initial) {
  require(!indices && (lengths || offsets), "give either lengths or offsets");
  require(how == "sum" || how == "mean" || how == "prod" || how == "max" || how == "min", "there is no reduction '{}'",
          how);
  const int axis = wrap_dim(dim, data.rank());
  const Tensor edges = offsets ? as_indices(*offsets) : pad_dim(cumsum(as_indices(*lengths), -1), -1, 1, 0);
  const Dims outer = data.sizes().slice(0, axis);
  require(edges.rank() == axis + 1 && edges.sizes().slice(0, axis) == outer && edges.size(-1) > 0,
          "the segments {} do not fit dimension {} of {}", edges, axis, data);
  const auto like_data = [&](const Tensor& x) {
    return reshape(x, concat(x.sizes(), Dims::filled(data.rank() - x.rank(), 1)));
  };
  // What lies before the first segment or after the last goes to two spare ones.
  const Tensor segments = search_sorted(edges, expand(iota(data.size(axis)), concat(outer, {data.size(axis)})), true);
  const Scatter::Combine combine = how == "max"    ? Scatter::Combine::Max
                                   : how == "min"  ? Scatter::Combine::Min
                                   : how == "prod" ? Scatter::Combine::Multiply
                                                   : Scatter::Combine::Add;
  const double infinity = std::numeric_limits<double>::infinity();
  const double neutral = how == "max" ? -infinity : how == "min" ? infinity : how == "prod" ? 1 : 0;
  const Tensor x = widen_floats(data);
  Dims sizes = x.sizes();
  sizes[axis] = edges.size(-1) + 1;
  const Tensor start = repeated(initial.value_or(neutral), sizes, x.dtype());
  Tensor result = slice(scatter(start, axis, expand(like_data(segments), x.sizes()), x, combine), axis, 1, -1, 1);
  if (how == "mean") {
    const Tensor counts = like_data(slice(edges, -1, 1, {}, 1) - slice(edges, -1, 0, -1, 1));
    result = result / (initial ? maximum(counts, 1) : counts);
  }
  return contiguous(cast(result, data.dtype()));
}

}  // namespace

void add_segments(Registry& ops) {
  ops.add(
      "aten::segment_reduce(Tensor data, str reduce, *, Tensor? lengths=None, Tensor? indices=None, Tensor? "
      "offsets=None, int axis=0, bool unsafe=False, Scalar? initial=None) -> Tensor",
      segment_reduce);
}

}  // namespace penlight::impl
