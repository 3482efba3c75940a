#include "ops/indexing/masks.h"

#include <algorithm>

#include <bit>
#include <cstring>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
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
  require_room(count * self.rank() * sizeof(int64_t));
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

Tensor nonzero_static(const Tensor& self, int64_t size, int64_t fill) {
  require(size >= 0, "the size must not be negative, got {}", size);
  const Tensor found = nonzero(self);
  return contiguous(pad_dim(found, 0, 0, size - found.size(0), Scalar(fill)));
}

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

}  // namespace

Tensor flat_nonzero(const Tensor& x) {
  constexpr int64_t kWord = sizeof(uint64_t);
  const Buffer flags = contents(cast(x, DType::Bool));
  const std::byte* flag = flags.data();
  const int64_t count = std::ssize(flags.bytes());
  std::vector<int64_t> positions;
  for (int64_t first = 0; first < count; first += kWord) {
    uint64_t word = 0;
    if (first + kWord <= count) std::memcpy(&word, flag + first, kWord);
    if (first + kWord > count) std::memcpy(&word, flag + first, count - first);
    while (word != 0) {
      const int byte = std::countr_zero(word) / 8;
      positions.push_back(first + byte);
      word &= ~(uint64_t{0xff} << 8 * byte);
    }
  }
  return host_vector(positions);
}

Tensor fill_where(const Tensor& self, const Tensor& mask, const Tensor& value) {
  const Tensor target = without_repeats(self);
  Tensor chosen = expand(mask, self.sizes());
  for (int dim = 0; dim < self.rank(); ++dim) {
    if (target.size(dim) != self.size(dim)) chosen = any(chosen, Dims{dim}, true);
  }
  write(target, where(chosen, value, target));
  return self;
}

void add_masks(Registry& ops) {
  ops.add("aten::nonzero(Tensor self) -> Tensor", nonzero, kOut);
  ops.add("aten::argwhere(Tensor self) -> Tensor", nonzero);
  ops.add("aten::nonzero_numpy(Tensor self) -> Tensor[]", nonzero_per_dim);
  ops.add("aten::where(Tensor condition) -> Tensor[]", nonzero_per_dim);
  ops.add("aten::masked_select(Tensor self, Tensor mask) -> Tensor", masked_select, kOut);
  ops.add("aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", masked_scatter, kInPlace);
  ops.add("aten::nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor", nonzero_static, kOut);
}

}  // namespace penlight::impl
