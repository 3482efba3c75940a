#include "ops/signal/fourier.h"

#include <algorithm>
#include <cmath>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/shapes/joining.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

using Kind = Fft::Kind;
using Norm = std::optional<std::string_view>;

constexpr bool is_forward(Kind kind) { return kind == Kind::Forward || kind == Kind::RealForward; }

double scale_of(Kind kind, int64_t length, Norm norm) {
  const std::string_view mode = norm.value_or("backward");
  require(mode == "backward" || mode == "forward" || mode == "ortho",
          "norm must be 'backward', 'forward' or 'ortho', got '{}'", mode);
  const auto points = static_cast<double>(length);
  return mode == "ortho" ? 1 / std::sqrt(points) : (mode == "forward") == is_forward(kind) ? 1 / points : 1;
}

Tensor transform(Kind kind, const Tensor& self, OptionalInt n, int64_t dim, Norm norm) {
  const int64_t length = n.value_or(kind == Kind::RealInverse ? 2 * (self.size(dim) - 1) : self.size(dim));
  return fourier(self, kind, length, dim, scale_of(kind, length, norm));
}

Tensor transform_dims(Kind kind, const Tensor& self, const OptionalDims& sizes, const OptionalDims& given_dims,
                      Norm norm) {
  require(!sizes || sizes->size() <= self.rank(), "there are more sizes than {} has dimensions", self);
  const Dims last_dims = Dims::iota(self.rank()).slice(sizes ? self.rank() - sizes->size() : 0, self.rank());
  const Dims dims = wrap_dims(given_dims.value_or(last_dims), self.rank());
  require(!dims.empty() && (!sizes || sizes->size() == dims.size()), "expected one size for each of the dimensions {}",
          dims);
  const auto size_at = [&](int i) { return sizes && (*sizes)[i] != -1 ? OptionalInt((*sizes)[i]) : std::nullopt; };
  // The real transform is along the last dimension: first on the way there, and last on the way back.
  const int last = dims.size() - 1;
  Tensor x = is_forward(kind) ? transform(kind, self, size_at(last), dims[last], norm) : self;
  for (int i = 0; i < last; ++i)
    x = transform(is_forward(kind) ? Kind::Forward : Kind::Inverse, x, size_at(i), dims[i], norm);
  if (!is_forward(kind)) x = transform(kind, x, size_at(last), dims[last], norm);
  // As in PyTorch, the transformed dimensions lie innermost.
  Dims order = Dims::iota(x.rank());
  std::stable_partition(order.begin(), order.end(), [&](int64_t dim) { return std::ranges::count(dims, dim) == 0; });
  return in_order(x, order);
}

// A Hermitian signal's transform is the real one of the other direction, conjugated and scaled as its own direction is.
template <Kind kKind, bool kHermitian, auto kTransform, class Sizes, class Dim>
Tensor in_direction(const Tensor& self, Sizes sizes, Dim dim, Norm norm) {
  if (!kHermitian) return kTransform(kKind, self, sizes, dim, norm);
  const Norm opposite = norm == "forward" ? "backward" : norm.value_or("backward") == "backward" ? "forward" : norm;
  return conj(kTransform(kKind, conj(self), sizes, dim, opposite));
}

template <Kind kKind, bool kHermitian = false>
void add_transforms(Registry& ops, std::string_view name) {
  ops.add(fmt::format("aten::fft_{}(Tensor self, SymInt? n=None, int dim=-1, str? norm=None) -> Tensor", name),
          in_direction<kKind, kHermitian, transform, OptionalInt, int64_t>);
  ops.add(
      fmt::format("aten::fft_{}2(Tensor self, SymInt[1]? s=None, int[1] dim=[-2, -1], str? norm=None) -> Tensor", name),
      in_direction<kKind, kHermitian, transform_dims, OptionalDims, Dims>);
  ops.add(
      fmt::format("aten::fft_{}n(Tensor self, SymInt[1]? s=None, int[1]? dim=None, str? norm=None) -> Tensor", name),
      in_direction<kKind, kHermitian, transform_dims, OptionalDims, OptionalDims>);
}

template <bool kInverse>
Tensor shift(const Tensor& self, const OptionalDims& dims) {
  Tensor x = self;
  for (const int64_t dim : dims.value_or(Dims::iota(self.rank()))) {
    const int64_t middle = (x.size(dim) + (kInverse ? 0 : 1)) / 2;
    x = join({slice(x, dim, middle, {}, 1), slice(x, dim, 0, middle, 1)}, dim);
  }
  return x.is(self) ? clone(self) : x;
}

template <bool kOneSided>
Tensor frequencies(int64_t n, double spacing, OptionalDType dtype, Strided /*layout*/, Unused /*device*/,
                   Unused /*pin_memory*/) {
  require(n >= 0, "n must not be negative, got {}", n);
  Tensor bins = iota(kOneSided ? n / 2 + 1 : n);
  if (!kOneSided) bins = where(bins < (n + 1) / 2, bins, bins - n);
  return cast(cast(bins, DType::Float64) / (static_cast<double>(n) * spacing), dtype.value_or(DType::Float32));
}

// Until 1.7, these functions took and gave pairs of reals, over the last `signal_rank` dimensions.
Tensor old_transform(Kind kind, const Tensor& self, int64_t signal_rank, bool normalized, const OptionalDims& sizes) {
  const Tensor x = kind == Kind::RealForward ? self : view_as_complex(contiguous(self));
  require(signal_rank >= 1 && signal_rank <= x.rank(), "signal_ndim {} does not fit {}", signal_rank, self);
  const Dims dims = Dims::iota(x.rank()).slice(x.rank() - signal_rank, x.rank());
  const Tensor result = contiguous(transform_dims(kind, x, sizes, dims, normalized ? "ortho" : "backward"));
  return kind == Kind::RealInverse ? result : view_as_real(result);
}

Tensor old_rfft(const Tensor& self, int64_t signal_rank, bool normalized, bool onesided) {
  if (onesided) return old_transform(Kind::RealForward, self, signal_rank, normalized, {});
  return old_transform(Kind::Forward, view_as_real(cast(self, complex_dtype(self.dtype()))), signal_rank, normalized,
                       {});
}

Tensor old_irfft(const Tensor& self, int64_t signal_rank, bool normalized, bool onesided, const Dims& signal_sizes) {
  OptionalDims sizes = signal_sizes.empty() ? OptionalDims() : signal_sizes;
  if (!sizes && !onesided && signal_rank >= 1 && signal_rank < self.rank()) {
    sizes = self.sizes().slice(self.rank() - 1 - signal_rank, self.rank() - 1);
  }
  return old_transform(Kind::RealInverse, self, signal_rank, normalized, sizes);
}

template <Kind kKind>
Tensor old_fft(const Tensor& self, int64_t signal_rank, bool normalized) {
  return old_transform(kKind, self, signal_rank, normalized, {});
}

}  // namespace

Tensor fourier(const Tensor& x, Kind kind, int64_t length, int64_t dim, double scale) {
  require(length > 0, "cannot transform {} points", length);
  require(kind != Kind::RealForward || !is_complex(x.dtype()), "expected a real tensor, got {}", x);
  const DType precise = compute_dtype(fractional_dtype(x.dtype()));
  const int64_t needed = kind == Kind::RealInverse ? length / 2 + 1 : length;
  Tensor rows = pad_dim(to_rows(x, dim), -1, 0, needed - x.size(dim));
  rows = kind == Kind::RealForward ? cast(rows, precise) : view_as_real(cast(rows, complex_dtype(precise)));
  rows = record(Fft{kind, length}, {rows});
  if (scale != 1) rows = rows * scale;
  return from_rows(kind == Kind::RealInverse ? rows : view_as_complex(rows), dim, x.rank());
}

void add_fourier(Registry& ops) {
  add_transforms<Kind::Forward>(ops, "fft");
  add_transforms<Kind::Inverse>(ops, "ifft");
  add_transforms<Kind::RealForward>(ops, "rfft");
  add_transforms<Kind::RealInverse>(ops, "irfft");
  add_transforms<Kind::RealInverse, true>(ops, "hfft");
  add_transforms<Kind::RealForward, true>(ops, "ihfft");
  ops.add("aten::fft_fftshift(Tensor self, int[1]? dim=None) -> Tensor", shift<false>);
  ops.add("aten::fft_ifftshift(Tensor self, int[1]? dim=None) -> Tensor", shift<true>);
  ops.add(fmt::format("aten::fft_fftfreq(int n, float d=1., *, {}) -> Tensor", kTensorOptions), frequencies<false>);
  ops.add(fmt::format("aten::fft_rfftfreq(int n, float d=1., *, {}) -> Tensor", kTensorOptions), frequencies<true>);
  ops.add("aten::fft(Tensor self, int signal_ndim, bool normalized=False) -> Tensor", old_fft<Kind::Forward>);
  ops.add("aten::ifft(Tensor self, int signal_ndim, bool normalized=False) -> Tensor", old_fft<Kind::Inverse>);
  ops.add("aten::rfft(Tensor self, int signal_ndim, bool normalized=False, bool onesided=True) -> Tensor", old_rfft);
  ops.add(
      "aten::irfft(Tensor self, int signal_ndim, bool normalized=False, bool onesided=True, int[] signal_sizes=[]) -> "
      "Tensor",
      old_irfft);
}

}  // namespace penlight::impl
