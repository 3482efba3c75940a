#include "ops/shapes/padding.h"

#include <algorithm>
#include <cmath>

#include "core/function_ref.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/fused/fused.h"
#include "ops/indexing/indexing.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

using Amounts = std::vector<int64_t>;

int64_t padded_size(const Tensor& x, int64_t dim, int64_t before, int64_t after) {
  const auto is_sane = [](int64_t amount) { return amount >= -kMaxElements && amount <= kMaxElements; };
  require(is_sane(before) && is_sane(after) && x.size(dim) + before + after >= 0,
          "the padding ({}, {}) does not fit dimension {} of {}", before, after, dim, x);
  return x.size(dim) + before + after;
}

// The amounts come in pairs, from the last dimension backwards.
Tensor pad_pairs(const Tensor& self, const Amounts& amounts,
                 FunctionRef<Tensor(const Tensor&, int64_t, int64_t, int64_t)> pad_one) {
  require(amounts.size() % 2 == 0 && std::ssize(amounts) / 2 <= self.rank(),
          "the padding must have two values for each of at most {} dimensions of {}, got {}", self.rank(), self,
          amounts.size());
  Tensor result = self;
  for (int64_t i = 0; 2 * i < std::ssize(amounts); ++i) {
    result = pad_one(result, self.rank() - 1 - i, amounts[2 * i], amounts[2 * i + 1]);
  }
  return like_image(result.storage() == self.storage() ? clone(result) : result, self);
}

Tensor constant_pad(const Tensor& self, const Amounts& amounts, const Scalar& value) {
  require_fits(value, self.dtype());
  // As resampling, two dimensions take one pass.
  const bool resamples = self.dtype() == DType::Float32 && self.numel() > 0 && value.equals(0) &&
                         !std::signbit(value.to_double()) && amounts.size() >= 4 && std::ranges::min(amounts) > 0;
  return pad_pairs(self, amounts, [&](const Tensor& x, int64_t dim, int64_t before, int64_t after) {
    if (resamples && !is_tracked(x)) {
      const Tensor place = unsqueeze(iota(padded_size(x, dim, before, after)) - before, 0);
      return record_fused(Resample{dim, 1}, {x, where(place < 0, x.size(dim), minimum(place, x.size(dim)))});
    }
    return pad_dim(x, dim, before, after, Term::fixed(value));
  });
}

Tensor extend(const Tensor& self, const Amounts& amounts, std::string_view mode) {
  return pad_pairs(self, amounts, [&](const Tensor& x, int64_t dim, int64_t before, int64_t after) {
    return extend_dim(x, dim, before, after, mode);
  });
}

Tensor pad(const Tensor& self, const Amounts& amounts, std::string_view mode, std::optional<double> value) {
  if (mode == "constant") return constant_pad(self, amounts, value.value_or(0));
  require(value.value_or(0) == 0, "padding in the mode '{}' takes no value", mode);
  return extend(self, amounts, mode);
}

}  // namespace

Tensor pad_dim(const Tensor& x, int64_t dim, int64_t before, int64_t after, const Term& value) {
  if (before == 0 && after == 0) return x;
  const int64_t size = padded_size(x, dim, before, after);
  const int64_t kept = size - std::max<int64_t>(before, 0) - std::max<int64_t>(after, 0);
  Tensor middle = narrow(x, dim, std::max<int64_t>(-before, 0), kept);
  if (kept == size) return middle;
  const Tensor filler = value.as(x.dtype());
  const auto border = [&](int64_t width) {
    Dims sizes = x.sizes();
    sizes[wrap_dim(dim, x.rank())] = width;
    return expand(filler, sizes);
  };
  Tensors parts;
  if (before > 0) parts.push_back(border(before));
  if (kept > 0) parts.push_back(std::move(middle));
  if (after > 0) parts.push_back(border(after));
  return join(parts, dim);
}

Tensor take_along(const Tensor& x, int64_t dim, const Tensor& positions) {
  if (x.dtype() != DType::Float32) return index_select(x, dim, positions);
  return record_fused(Resample{wrap_dim(dim, x.rank())}, {x, unsqueeze(positions, 0)});
}

Tensor extend_dim(const Tensor& x, int64_t dim, int64_t before, int64_t after, std::string_view mode) {
  require(mode == "reflect" || mode == "replicate" || mode == "circular", "there is no padding mode '{}'", mode);
  if (before == 0 && after == 0) return x;
  const int64_t last = x.size(dim) - 1;
  const int64_t limit = mode == "reflect" ? last : mode == "circular" ? last + 1 : kMaxElements;
  require(last >= 0 && before <= limit && after <= limit,
          "dimension {} of {} is too short for '{}' padding of ({}, {})", dim, x, mode, before, after);
  if (mode == "circular" && (before < 0 || after < 0)) {
    const Tensor cropped = pad_dim(x, dim, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
    return extend_dim(cropped, dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0), mode);
  }
  const Tensor place = iota(padded_size(x, dim, before, after)) - before;
  if (mode == "reflect") return take_along(x, dim, last - abs(last - abs(place)));
  return take_along(x, dim, mode == "circular" ? binary(ElementOp::Remainder, place, last + 1) : clamp(place, 0, last));
}

void add_padding(Registry& ops) {
  ops.add("aten::pad(Tensor self, SymInt[] pad, str mode='constant', float? value=None) -> Tensor", pad);
  ops.add("aten::_pad_circular(Tensor self, SymInt[] pad) -> Tensor",
          [](const Tensor& self, const Amounts& by) { return extend(self, by, "circular"); });
  ops.add("aten::_pad_enum(Tensor self, SymInt[] pad, int mode, float? value=None) -> Tensor",
          [](const Tensor& self, const Amounts& by, int64_t mode, std::optional<double> value) {
            constexpr std::string_view kModes[] = {"reflect", "replicate", "circular", "constant"};
            require(mode >= 0 && mode < std::ssize(kModes), "there is no padding mode {}", mode);
            return pad(self, by, kModes[mode], value);
          });
  ops.add("aten::constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor", constant_pad);
  for (int rank = 1; rank <= 3; ++rank) {
    const std::string rest = fmt::format("_pad{}d(Tensor self, SymInt[{}] padding) -> Tensor", rank, 2 * rank);
    ops.add("aten::reflection" + rest,
            [](const Tensor& self, const Amounts& by) { return extend(self, by, "reflect"); });
    ops.add("aten::replication" + rest,
            [](const Tensor& self, const Amounts& by) { return extend(self, by, "replicate"); });
  }
}

}  // namespace penlight::impl
