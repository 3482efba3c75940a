#include "ops/shapes/rearranging.h"

#include <algorithm>
#include <numeric>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/masks.h"
#include "ops/reductions/reductions.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

// `result` as a new tensor, for the cases in which rearranging `self` turned out to be a view.
Tensor own(const Tensor& result, const Tensor& self) {
  return result.storage() == self.storage() ? copy_of(result) : contiguous(result);
}

Tensor roll(const Tensor& self, const Dims& shifts, const Dims& dims) {
  if (dims.empty()) return reshape(roll(flatten(self), shifts, {0}), self.sizes());
  require(shifts.size() == dims.size(), "the shifts {} and the dimensions {} differ in length", shifts, dims);
  if (self.numel() == 0) return clone(self);
  Tensor result = self;
  for (int i = 0; i < dims.size(); ++i) {
    const int64_t size = self.size(dims[i]);
    const int64_t start = (size - shifts[i] % size) % size;
    result = cat({narrow(result, dims[i], start, size - start), narrow(result, dims[i], 0, start)}, dims[i]);
  }
  return result;
}

Tensor rot90(const Tensor& self, int64_t turns, const Dims& dims) {
  require(self.rank() >= 2 && wrap_dims(dims, self.rank()).size() == 2, "expected 2 dimensions of {}, got {}", self,
          dims);
  const int64_t quarter = (turns % 4 + 4) % 4;
  if (quarter % 2 == 0) return quarter == 0 ? copy_of(self) : flip(self, dims);
  return transpose(flip(self, {dims[quarter == 1 ? 1 : 0]}), dims[0], dims[1]);
}

Tensor repeat(const Tensor& self, const Dims& repeats) {
  require(repeats.size() >= self.rank(), "the repeats {} must cover every dimension of {}", repeats, self);
  const View padded = self.view().broadcast_to(concat(Dims::filled(repeats.size() - self.rank(), 1), self.sizes()));
  View tiles{{}, {}, padded.offset};
  Dims sizes;
  for (int dim = 0; dim < repeats.size(); ++dim) {
    sizes.push_back(numel({repeats[dim], padded.sizes[dim]}));
    for (const auto& [size, stride] : {std::pair{repeats[dim], int64_t{0}}, {padded.sizes[dim], padded.strides[dim]}}) {
      if (size == 1) continue;
      tiles.sizes.push_back(size);
      tiles.strides.push_back(stride);
    }
  }
  return reshape(copy_of(self.with_view(tiles)), sizes);
}

Tensor tile(const Tensor& self, const Dims& repeats) {
  return repeat(self, concat(Dims::filled(self.rank() - repeats.size(), 1), repeats));
}

Tensor repeated_positions(const Tensor& repeats, OptionalInt output_size) {
  require(repeats.rank() == 1 && is_integer(repeats.dtype()), "the repeats must be a vector of integers, got {}",
          repeats);
  const std::vector<int64_t> counts = read_integers(repeats);
  int64_t total = 0;
  for (const int64_t count : counts) total = numel({total + numel({count})});
  require(output_size.value_or(total) == total, "the repeats add up to {}, not to output_size", total);
  std::vector<int64_t> positions;
  require_room(total * sizeof(int64_t));
  positions.reserve(total);
  for (int64_t i = 0; i < std::ssize(counts); ++i) positions.insert(positions.end(), counts[i], i);
  return cast(host_vector(positions), repeats.dtype());
}

Tensor repeat_interleave(const Tensor& self, const Term& repeats, OptionalInt dim, OptionalInt output_size) {
  const Tensor x = dim ? self : flatten(self);
  const int64_t axis = dim.value_or(0);
  if (!repeats.is_tensor()) return own(repeat_each(x, repeats.number().to_int(), axis), self);
  return index_select(x, axis, repeated_positions(expand(repeats.tensor(), {x.size(axis)}), output_size));
}

Tensor triangle(const Tensor& self, int64_t diagonal, bool upper) {
  require(self.rank() >= 2, "expected at least 2 dimensions, got {}", self);
  const int64_t rows = self.size(-2);
  const int64_t columns = self.size(-1);
  const DType dtype = rows + columns < 1 << 30 ? DType::Int32 : DType::Int64;
  const Tensor column = cast(iota(columns), dtype);
  const Tensor edge = unsqueeze(cast(iota(rows) + Scalar(std::clamp(diagonal, -rows, columns)), dtype), 1);
  return contiguous(where(upper ? column >= edge : column <= edge, self, false));
}

template <bool kUpper>
Tensor triangle_indices(int64_t rows, int64_t columns, int64_t offset, OptionalDType dtype, Strided /*layout*/,
                        Unused /*device*/, Unused /*pin_memory*/) {
  const Tensor places = flat_nonzero(triangle(repeated(true, {rows, columns}, DType::Bool), offset, kUpper));
  const int64_t width = std::max<int64_t>(columns, 1);
  return cast(stack({binary(ElementOp::Div, places, width), binary(ElementOp::Remainder, places, width)}, 0),
              dtype.value_or(DType::Int64));
}

Tensor diag_embed(const Tensor& self, int64_t offset, int64_t dim1, int64_t dim2) {
  require(offset >= -kMaxElements && offset <= kMaxElements, "the offset {} is too large", offset);
  const int64_t side = self.size(-1) + std::abs(offset);
  const Dims places = wrap_dims({dim1, dim2}, self.rank() + 1);
  Dims sizes = self.sizes().slice(0, self.rank() - 1);
  sizes.insert(std::min(places[0], places[1]), side);
  sizes.insert(std::max(places[0], places[1]), side);
  Tensor result = full(sizes, 0, self.dtype());
  write(diagonal(result, offset, dim1, dim2), self);
  return result;
}

Tensor diag(const Tensor& self, int64_t offset) {
  require(self.rank() == 1 || self.rank() == 2, "expected a vector or a matrix, got {}", self);
  return self.rank() == 1 ? diag_embed(self, offset, 0, 1) : copy_of(diagonal(self, offset, 0, 1));
}

// Splits the last three dimensions into `parts`, reorders those, and merges them into `merged`.
Tensor shuffle_pixels(const Tensor& self, const Dims& parts, const Dims& order, const Dims& merged) {
  const Dims batch = self.sizes().slice(0, self.rank() - 3);
  const Tensor shuffled = permute(reshape(self, concat({numel(batch)}, parts)), order);
  return like_image(reshape(copy_of(shuffled), concat(batch, merged)), self);
}

Tensor pixel_shuffle(const Tensor& self, int64_t r) {
  require(self.rank() >= 3 && r > 0 && self.size(-3) % numel({r, r}) == 0,
          "the channels of {} must be divisible by the square of the factor {}", self, r);
  const int64_t c = self.size(-3) / (r * r);
  const int64_t h = self.size(-2);
  const int64_t w = self.size(-1);
  return shuffle_pixels(self, {c, r, r, h, w}, {0, 1, 4, 2, 5, 3}, {c, h * r, w * r});
}

Tensor pixel_unshuffle(const Tensor& self, int64_t r) {
  require(self.rank() >= 3 && r > 0 && self.size(-2) % r == 0 && self.size(-1) % r == 0,
          "the height and width of {} must be divisible by the factor {}", self, r);
  const int64_t c = self.size(-3);
  const int64_t h = self.size(-2) / r;
  const int64_t w = self.size(-1) / r;
  return shuffle_pixels(self, {c, h, r, w, r}, {0, 1, 3, 5, 2, 4}, {numel({c, r, r}), h, w});
}

Tensor channel_shuffle(const Tensor& self, int64_t groups) {
  require(self.rank() > 2 && groups > 0 && self.size(1) % groups == 0,
          "the channels of {} do not divide into {} groups", self, groups);
  const Tensor grouped = unflatten(self, 1, {groups, self.size(1) / groups});
  return like_image(flatten(copy_of(transpose(grouped, 1, 2)), 1, 2), self);
}

Tensor block_diag(Tensors blocks) {
  int64_t width = 0;
  for (Tensor& block : blocks) {
    require(block.rank() <= 2, "a block must have at most 2 dimensions, got {}", block);
    if (block.rank() < 2) block = reshape(block, {1, block.numel()});
    width += block.size(1);
  }
  if (blocks.empty()) return full({1, 0}, 0, DType::Float32);
  int64_t left = 0;
  for (Tensor& block : blocks) {
    const int64_t own_width = block.size(1);
    block = pad_dim(block, 1, left, width - left - own_width);
    left += own_width;
  }
  return cat(blocks, 0);
}

Tensor cartesian_prod(Tensors vectors) {
  Dims sizes;
  for (const Tensor& vector : vectors) {
    require(vector.rank() == 1, "expected vectors, got {}", vector);
    sizes.push_back(vector.size(0));
  }
  if (vectors.size() == 1) return vectors[0];
  for (int dim = 0; dim < sizes.size(); ++dim)
    vectors[dim] = flatten(expand(along(vectors[dim], dim, sizes.size()), sizes));
  return stack(vectors, 1);
}

Tensor combinations(const Tensor& self, int64_t count, bool with_replacement) {
  require(self.rank() == 1 && count >= 0 && count <= kMaxRank, "cannot choose {} elements of {}", count, self);
  if (count == 0) return full({0}, 0, self.dtype());
  const Tensor places =
      reshape(cartesian_prod(Tensors(count, iota(self.size(0)))), {numel(Dims::filled(count, self.size(0))), count});
  const Tensor steps = slice(places, 1, 1, {}, 1) - slice(places, 1, 0, -1, 1);
  const Tensor chosen = index_select(places, 0, flat_nonzero(all(steps >= (with_replacement ? 0 : 1), Dims{1}, false)));
  return reshape(index_select(self, 0, flatten(chosen)), chosen.sizes());
}

}  // namespace

Tensor flip(const Tensor& self, const Dims& dims) {
  Tensor result = self;
  for (const int64_t dim : wrap_dims(dims, self.rank())) {
    const int64_t size = self.rank() == 0 ? 1 : self.size(dim);
    if (size > 1) result = take_along(result, dim, size - 1 - iota(size));
  }
  return result.is(self) ? clone(self) : in_order(result, self.view().memory_order());
}

Tensor triu(const Tensor& self, int64_t diagonal) { return triangle(self, diagonal, true); }

Tensor tril(const Tensor& self, int64_t diagonal) { return triangle(self, diagonal, false); }

Tensor repeat_each(const Tensor& self, int64_t repeats, int64_t dim) {
  require(self.rank() > 0 && repeats >= 0, "cannot repeat the elements of {} {} times", self, repeats);
  const int axis = wrap_dim(dim, self.rank());
  Dims sizes = self.sizes();
  sizes.insert(axis + 1, repeats);
  return flatten(expand(unsqueeze(self, axis + 1), sizes), axis, axis + 1);
}

void add_rearranging(Registry& ops) {
  ops.add("aten::flip(Tensor self, int[] dims) -> Tensor", flip);
  ops.add("aten::fliplr(Tensor self) -> Tensor", [](const Tensor& self) { return flip(self, {1}); });
  ops.add("aten::flipud(Tensor self) -> Tensor", [](const Tensor& self) { return flip(self, {0}); });
  ops.add("aten::rot90(Tensor self, int k=1, int[] dims=[0, 1]) -> Tensor", rot90);
  ops.add("aten::roll(Tensor self, SymInt[1] shifts, int[1] dims=[]) -> Tensor", roll);
  ops.add("aten::repeat(Tensor self, SymInt[] repeats) -> Tensor", repeat);
  ops.add("aten::tile(Tensor self, SymInt[] dims) -> Tensor", tile);
  ops.add("aten::repeat_interleave.Tensor(Tensor repeats, *, SymInt? output_size=None) -> Tensor", repeated_positions);
  constexpr std::string_view kRest = "repeats, int? dim=None, *, SymInt? output_size=None) -> Tensor";
  ops.add(fmt::format("aten::repeat_interleave.self_Tensor(Tensor self, Tensor {}", kRest), repeat_interleave);
  ops.add(fmt::format("aten::repeat_interleave.self_int(Tensor self, SymInt {}", kRest), repeat_interleave);
  ops.add("aten::triu(Tensor self, SymInt diagonal=0) -> Tensor", triu, kInPlaceAndOut);
  ops.add("aten::tril(Tensor self, SymInt diagonal=0) -> Tensor", tril, kInPlaceAndOut);
  ops.add("aten::diag(Tensor self, int diagonal=0) -> Tensor", diag, kOut);
  ops.add("aten::diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor", diag_embed);
  ops.add("aten::pixel_shuffle(Tensor self, int upscale_factor) -> Tensor", pixel_shuffle);
  ops.add("aten::pixel_unshuffle(Tensor self, int downscale_factor) -> Tensor", pixel_unshuffle);
  ops.add("aten::channel_shuffle(Tensor self, SymInt groups) -> Tensor", channel_shuffle);
  ops.add("aten::diagflat(Tensor self, int offset=0) -> Tensor",
          [](const Tensor& self, int64_t offset) { return diag(flatten(self), offset); });
  ops.add("aten::block_diag(Tensor[] tensors) -> Tensor", block_diag);
  ops.add("aten::cartesian_prod(Tensor[] tensors) -> Tensor", cartesian_prod);
  ops.add("aten::combinations(Tensor self, int r=2, bool with_replacement=False) -> Tensor", combinations);
  constexpr std::string_view kIndices =
      "indices(int row, int col, int offset=0, *, ScalarType? dtype=4, Layout? layout=None, Device? device=None, bool? "
      "pin_memory=None) -> Tensor";
  ops.add(fmt::format("aten::triu_{}", kIndices), triangle_indices<true>);
  ops.add(fmt::format("aten::tril_{}", kIndices), triangle_indices<false>);
}

}  // namespace penlight::impl
