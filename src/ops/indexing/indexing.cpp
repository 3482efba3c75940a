#include "ops/indexing/indexing.h"

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

Tensor at_least_vector(const Tensor& x) { return x.rank() == 0 ? unsqueeze(x, 0) : x; }

Tensor for_both_parts(const Tensor& index) { return expand(unsqueeze(index, -1), concat(index.sizes(), {2})); }

Tensor record_gather(const Tensor& x, int axis, const Tensor& index) {
  require(x.sizes()[axis] > 0 || index.numel() == 0, "every index is out of range for dimension {} of {}", axis, x);
  if (!is_complex(x.dtype())) return record(Gather{axis}, {x, index});
  return view_as_complex(record(Gather{axis}, {view_as_real(x), for_both_parts(index)}));
}

Tensor record_scatter(const Tensor& x, int axis, const Tensor& index, const Tensor& source, bool accumulate) {
  require(x.dtype() == source.dtype(), "the source {} must have the dtype of {}", source, x);
  if (is_complex(x.dtype())) {
    return view_as_complex(
        record_scatter(view_as_real(x), axis, for_both_parts(index), view_as_real(source), accumulate));
  }
  if (!accumulate) return record(Scatter{axis}, {x, index, source});
  return cast(record(Scatter{axis, Scatter::Combine::Add}, {widen(x), index, widen(source)}), x.dtype());
}

// The corner of `x` that `index` covers. Along `whole_axis` it keeps its size.
Tensor corner(const Tensor& x, const Tensor& index, int whole_axis) {
  require(x.rank() == index.rank(), "the index {} must have as many dimensions as {}", index, x);
  View view = x.view();
  for (int dim = 0; dim < x.rank(); ++dim) {
    if (dim == whole_axis) continue;
    require(index.sizes()[dim] <= view.sizes[dim], "the index {} is larger than {} in dimension {}", index, x, dim);
    view.sizes[dim] = index.sizes()[dim];
  }
  return x.with_view(view);
}

// A vector of positions along `axis`, seen at every position of the other dimensions of `x`.
Tensor spread(const Tensor& index, const Tensor& x, int axis) {
  require(index.rank() <= 1, "the index must be a vector, got {}", index);
  Dims sizes = x.sizes();
  sizes[axis] = index.numel();
  return expand(along(at_least_vector(as_indices(index)), axis, x.rank()), sizes);
}

Tensor scatter_into(const Tensor& self, int64_t dim, const Tensor& index, const Term& source, bool accumulate) {
  const int axis = wrap_dim(dim, self.rank());
  if (index.numel() == 0) return copy_of(self);
  const Tensor x = at_least_vector(self);
  const Tensor positions = at_least_vector(as_indices(index));
  const Tensor values = source.is_tensor() ? corner(at_least_vector(source.tensor()), positions, -1)
                                           : repeated(source, positions.sizes(), x.dtype());
  const Tensor region = corner(x, positions, axis);
  Tensor updated = record_scatter(region, axis, positions, values, accumulate);
  if (region.sizes() == x.sizes()) return self.rank() == 0 ? squeeze(updated, 0) : updated;
  Tensor result = copy_of(x);
  write(corner(result, positions, axis), std::move(updated));
  return result;
}

Tensor scatter(const Tensor& self, int64_t dim, const Tensor& index, const Term& source) {
  return scatter_into(self, dim, index, source, false);
}

Tensor scatter_add(const Tensor& self, int64_t dim, const Tensor& index, const Term& source) {
  return scatter_into(self, dim, index, source, true);
}

Tensor index_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha) {
  return index_update(self, dim, index, scaled(source, alpha), true);
}

Tensor index_copy(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source) {
  return index_update(self, dim, index, source, false);
}

Tensor index_fill(const Tensor& self, int64_t dim, const Tensor& index, const Term& value) {
  const Tensor positions = binary(ElementOp::WrapIndex, as_indices(index), at_least_vector(self).size(dim));
  return index_update(self, dim, positions, value.as(self.dtype()), false);
}

Tensor take(const Tensor& self, const Tensor& index) {
  const Tensor positions = binary(ElementOp::WrapIndex, flatten(as_indices(index)), self.numel());
  return reshape(index_select(flatten(self), 0, positions), index.sizes());
}

Tensor take_along_dim(const Tensor& self, const Tensor& indices, OptionalInt dim) {
  if (!dim) return take(self, flatten(indices));
  require(self.rank() == indices.rank() && self.rank() > 0, "the indices {} must have as many dimensions as {}",
          indices, self);
  const int axis = wrap_dim(*dim, self.rank());
  const auto outside = [axis](Dims sizes, int64_t size) {
    sizes[axis] = size;
    return sizes;
  };
  const Dims common = broadcast_shapes(outside(self.sizes(), 1), outside(indices.sizes(), 1));
  const Tensor positions = binary(ElementOp::WrapIndex, as_indices(indices), self.size(axis));
  return gather(expand(self, outside(common, -1)), axis, expand(positions, outside(common, -1)));
}

Tensor embedding(const Tensor& weight, const Tensor& indices, Unused /*padding_idx*/, Unused /*scale_grad_by_freq*/,
                 Unused /*sparse*/) {
  require(weight.rank() == 2, "the weight must have 2 dimensions, got {}", weight);
  const Tensor rows = index_select(weight, 0, flatten(as_indices(indices)));
  return reshape(rows, concat(indices.sizes(), {weight.size(1)}));
}

// The numbers are PyTorch's.
constexpr int64_t kSumOfBag = 0;
constexpr int64_t kMeanOfBag = 1;

// The last three results are PyTorch's notes for the gradient, which `F.embedding_bag` drops. Here they are empty.
Value embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets, Unused scale_grad_by_freq,
                    int64_t mode, Unused sparse, const OptionalTensor& sample_weights, bool include_last_offset,
                    OptionalInt padding) {
  if (mode != kSumOfBag && mode != kMeanOfBag) {
    fail_with_hint(ErrorCode::Unsupported, "use the mode 'sum' or 'mean'", "bags in mode {} are not supported", mode);
  }
  require(indices.rank() == 1 && offsets.rank() == 1 && offsets.numel() > 0,
          "expected vectors of indices and offsets, got {} and {}", indices, offsets);
  Tensor rows = embedding(weight, indices, {}, scale_grad_by_freq, sparse);
  if (sample_weights) rows = rows * unsqueeze(expand(*sample_weights, indices.sizes()), 1);
  const Tensor counted = unsqueeze(ne(indices, !padding ? -1 : *padding < 0 ? *padding + weight.size(0) : *padding), 1);
  // Each element's bag is the number of offsets up to it, less one.
  const Tensor starts = scatter_add(repeated(0, {indices.numel() + 1}, DType::Int64), 0, offsets, 1);
  const Tensor bags = narrow(cumsum(starts, 0), 0, 0, indices.numel()) - 1;
  const auto per_bag = [&](const Tensor& x) {
    const Tensor sums = index_update(repeated(0, {offsets.numel(), x.size(1)}, x.dtype()), 0, bags, x, true);
    return narrow(sums, 0, 0, offsets.numel() - (include_last_offset ? 1 : 0));
  };
  const Tensor sums = per_bag(where(counted, rows, 0));
  const Tensor result = mode == kSumOfBag ? sums : sums / maximum(per_bag(widen(counted)), 1);
  return Value::tuple({result, iota(0), iota(0), iota(0)});
}

Tensor one_hot(const Tensor& self, int64_t classes) {
  const Tensor labels = as_indices(self);
  if (classes == -1) classes = std::min(item(reduce(labels, Reduction::Max, {}, false)).to_int(), kMaxElements) + 1;
  return scatter(repeated(0, concat(self.sizes(), {classes}), DType::Int64), -1, unsqueeze(labels, -1), 1);
}

}  // namespace

Tensor as_indices(const Tensor& index) {
  if (index.dtype() != DType::Int64 && index.dtype() != DType::Int32) {
    fail_with_hint(ErrorCode::InvalidArgument, "pass token ids and other indices as int64",
                   "indices must be int64 or int32, got {}", index);
  }
  return cast(index, DType::Int64);
}

Tensor gather(const Tensor& self, int64_t dim, const Tensor& index) {
  const int axis = wrap_dim(dim, self.rank());
  if (index.numel() == 0) return full(index.sizes(), 0, self.dtype());
  const Tensor positions = at_least_vector(as_indices(index));
  const Tensor result = record_gather(corner(at_least_vector(self), positions, axis), axis, positions);
  return index.rank() == 0 ? squeeze(result, 0) : result;
}

Tensor index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  const int axis = wrap_dim(dim, self.rank());
  const Tensor x = at_least_vector(self);
  const Tensor result = record_gather(x, axis, spread(index, x, axis));
  return self.rank() == 0 ? reshape(result, {}) : result;
}

Tensor index_update(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source, bool accumulate) {
  const int axis = wrap_dim(dim, self.rank());
  const Tensor x = at_least_vector(self);
  const Tensor positions = spread(index, x, axis);
  return reshape(record_scatter(x, axis, positions, expand(source, positions.sizes()), accumulate), self.sizes());
}

void add_indexing(Registry& ops) {
  ops.add(
      "aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
      [](const Tensor& self, int64_t dim, const Tensor& index, Unused /*sparse_grad*/) {
        return gather(self, dim, index);
      },
      kOut);
  ops.add("aten::index_select(Tensor self, int dim, Tensor index) -> Tensor", index_select, kOut);
  ops.add("aten::take(Tensor self, Tensor index) -> Tensor", take, kOut);
  ops.add("aten::take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor", take_along_dim, kOut);
  ops.add("aten::scatter.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor", scatter, kInPlaceAndOut);
  ops.add("aten::scatter.src(Tensor self, int dim, Tensor index, Tensor src) -> Tensor", scatter, kInPlaceAndOut);
  ops.add("aten::scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor", scatter_add, kInPlaceAndOut);
  ops.add("aten::index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor", index_add,
          kInPlaceAndOut);
  ops.add("aten::index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor", index_copy, kInPlaceAndOut);
  ops.add("aten::index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value) -> Tensor", index_fill,
          kInPlace);
  ops.add("aten::index_fill.int_Scalar(Tensor self, int dim, Tensor index, Scalar value) -> Tensor", index_fill,
          kInPlace);
  ops.add(
      "aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool "
      "sparse=False) -> Tensor",
      embedding);
  ops.add(
      "aten::embedding_bag(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, "
      "bool sparse=False, Tensor? per_sample_weights=None, bool include_last_offset=False) -> (Tensor, Tensor, Tensor, "
      "Tensor)",
      [](const Tensor& weight, const Tensor& indices, const Tensor& offsets, Unused scale, int64_t mode, Unused sparse,
         const OptionalTensor& sample_weights, bool include_last_offset) {
        return embedding_bag(weight, indices, offsets, scale, mode, sparse, sample_weights, include_last_offset, {});
      });
  ops.add(
      "aten::embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq, int "
      "mode, bool sparse, Tensor? per_sample_weights, bool include_last_offset, int? padding_idx) -> (Tensor, Tensor, "
      "Tensor, Tensor)",
      embedding_bag);
  ops.add("aten::one_hot(Tensor self, int num_classes=-1) -> Tensor", one_hot);
}

}  // namespace penlight::impl
