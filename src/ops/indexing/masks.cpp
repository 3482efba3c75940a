#include "ops/indexing/masks.h"

#include <algorithm>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// One row of coordinates for each dimension.
Tensor coordinates(const Tensor& self) {
  const std::vector<int64_t> positions = read_integers(flat_nonzero(self));
  const int64_t count = std::ssize(positions);
  std::vector<int64_t> table(count * self.rank());
  for (int64_t i = 0; i < count; ++i) {
    int64_t rest = positions[i];
    for (int dim = self.rank() - 1; dim >= 0; --dim) {
      table[dim * count + i] = rest % self.sizes()[dim];
      rest /= self.sizes()[dim];
    }
  }
  return reshape(host_vector(table), {self.rank(), count});
}

Tensor nonzero(const Tensor& self) { return transpose(coordinates(self), 0, 1); }

Tensors nonzero_per_dim(const Tensor& self) { return unbind(coordinates(self.rank() == 0 ? flatten(self) : self), 0); }

void require_mask(const Tensor& mask) {
  require(mask.dtype() == DType::Bool || mask.dtype() == DType::UInt8, "the mask must be bool, got {}", mask);
}

Tensor masked_select(const Tensor& self, const Tensor& mask) {
  require_mask(mask);
  const Dims sizes = broadcast_shapes(self.sizes(), mask.sizes());
  return index_select(flatten(expand(self, sizes)), 0, flat_nonzero(expand(mask, sizes)));
}

Tensor masked_scatter(const Tensor& self, const Tensor& mask, const Tensor& source) {
  require_mask(mask);
  const Dims sizes = broadcast_shapes(self.sizes(), mask.sizes());
  const Tensor positions = flat_nonzero(expand(mask, sizes));
  require(positions.numel() <= source.numel(), "the mask chooses {} elements, but the source is {}", positions.numel(),
          source);
  const Tensor values = narrow(flatten(source), 0, 0, positions.numel());
  return reshape(index_update(flatten(expand(self, sizes)), 0, positions, values, false), sizes);
}

// Of a vector: the value of each run of equal elements, the run of each element, and the length of each run.
TensorTriple runs_of(const Tensor& x) {
  const Tensor changes = ne(slice(x, 0, 1, {}, 1), slice(x, 0, 0, -1, 1));
  const Tensor is_first = x.numel() == 0 ? changes : pad_dim(changes, 0, 1, 0, true);
  const Tensor starts = flat_nonzero(is_first);
  const Tensor ends = slice(pad_dim(starts, 0, 0, 1, Scalar(x.numel())), 0, 1, {}, 1);
  return {index_select(x, 0, starts), cumsum(is_first, 0) - 1, ends - starts};
}

Tensor if_wanted(bool wanted, const Tensor& result) { return wanted ? result : iota(0); }

TensorTriple unique(const Tensor& self, Unused /*sorted*/, bool return_inverse, bool return_counts) {
  const Tensor x = flatten(self);
  const Tensor order = argsort(x, 0, false);
  const auto [values, runs, counts] = runs_of(index_select(x, 0, order));
  const Tensor inverse = reshape(index_update(runs, 0, order, runs, false), self.sizes());
  return {values, if_wanted(return_inverse || return_counts, inverse), if_wanted(return_counts, counts)};
}

TensorTriple unique_consecutive(const Tensor& self, bool return_inverse, bool return_counts, OptionalInt dim) {
  if (dim && self.rank() > 1)
    fail(ErrorCode::Unsupported, "unique slices along a dimension of {} are not supported", self);
  const auto [values, runs, counts] = runs_of(flatten(self));
  return {values, if_wanted(return_inverse || dim, reshape(runs, self.sizes())),
          if_wanted(return_counts || dim, counts)};
}

Tensor bincount(const Tensor& self, const OptionalTensor& weights, int64_t min_length) {
  require(self.rank() == 1 && is_integer(self.dtype()), "expected a vector of integers, got {}", self);
  require(!weights || weights->sizes() == self.sizes(), "the weights must have the shape of {}", self);
  const int64_t top = self.numel() == 0 ? -1 : item(reduce(self, Reduction::Max, {}, false)).to_int();
  const DType dtype = !weights ? DType::Int64 : weights->dtype() == DType::Float32 ? DType::Float32 : DType::Float64;
  const Tensor zeros = repeated(0, {std::max(std::min(top, kMaxElements) + 1, min_length)}, dtype);
  return index_update(zeros, 0, widen(self), (weights ? Term(*weights) : Term(1)).as(dtype), true);
}

}  // namespace

Tensor flat_nonzero(const Tensor& x) {
  const Buffer flags = contents(cast(x, DType::Bool));
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < std::ssize(flags.bytes()); ++i) {
    if (flags.data()[i] != std::byte{0}) positions.push_back(i);
  }
  return host_vector(positions);
}

void add_masks(Registry& ops) {
  ops.add("aten::nonzero(Tensor self) -> Tensor", nonzero, kOut);
  ops.add("aten::argwhere(Tensor self) -> Tensor", nonzero);
  ops.add("aten::nonzero_numpy(Tensor self) -> Tensor[]", nonzero_per_dim);
  ops.add("aten::where(Tensor condition) -> Tensor[]", nonzero_per_dim);
  ops.add("aten::masked_select(Tensor self, Tensor mask) -> Tensor", masked_select, kOut);
  ops.add("aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", masked_scatter, kInPlace);
  ops.add(
      "aten::_unique2(Tensor self, bool sorted=True, bool return_inverse=False, bool return_counts=False) -> (Tensor, "
      "Tensor, Tensor)",
      unique);
  ops.add(
      "aten::unique_consecutive(Tensor self, bool return_inverse=False, bool return_counts=False, int? dim=None) -> "
      "(Tensor, Tensor, Tensor)",
      unique_consecutive);
  ops.add("aten::bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor", bincount);
}

}  // namespace penlight::impl
