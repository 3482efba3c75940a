#include "autograd/rules/rules.h"
#include "graph/record.h"
#include "ops/creation/factories.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/reductions/reductions.h"
#include "ops/reductions/statistics.h"
#include "ops/shapes/padding.h"
#include "ops/shapes/rearranging.h"
#include "ops/shapes/views.h"

namespace penlight::impl::autograd {
namespace {

Tensor backwards(const Tensor& x) { return flip(x, {-1}); }

Tensor product_before(const Tensor& x) { return narrow(pad_dim(cumprod(x, -1), -1, 1, 0, 1), -1, 0, x.size(-1)); }

// No rule for a product divides, since a factor may be 0.
Tensor product_of_others(const Tensor& rows) {
  return product_before(rows) * backwards(product_before(backwards(rows)));
}

// Solves s[i] = g[i] + x[i + 1] s[i + 1]. Each step doubles how far the sums reach.
Tensor through_running_product(const Tensor& grad, const Tensor& x) {
  const auto ahead = [](const Tensor& rows, int64_t by) { return pad_dim(rows, -1, -by, by); };
  Tensor sums = grad;
  Tensor factors = ahead(x, 1);
  for (int64_t reach = 1; reach < x.size(-1); reach *= 2) {
    sums = sums + factors * ahead(sums, reach);
    factors = factors * ahead(factors, reach);
  }
  return product_before(x) * sums;
}

Tensor equals_or_both_nan(const Tensor& x, const Tensor& extreme) { return where(isnan(x), true, eq(x, extreme)); }

Tensor through_transform(const Fft& fft, const Tensor& grad) {
  const int64_t bins = fft.length / 2 + 1;
  switch (fft.kind) {
    case Fft::Kind::Forward: return record(Fft{Fft::Kind::Inverse, fft.length}, {grad});
    case Fft::Kind::Inverse: return record(Fft{Fft::Kind::Forward, fft.length}, {grad});
    case Fft::Kind::RealForward:
      return select(record(Fft{Fft::Kind::Inverse, fft.length}, {pad_dim(grad, -2, 0, fft.length - bins)}), -1, 0);
    case Fft::Kind::RealInverse: break;
  }
  // A bin counts twice if it stands for its mirror image too.
  const Tensor bin = unsqueeze(iota(bins), 1);
  const Tensor spectrum = record(Fft{Fft::Kind::RealForward, fft.length}, {grad});
  return where((bin > 0) & (2 * bin < fft.length), 2 * spectrum, spectrum);
}

}  // namespace

Rule rule_of(const Reduce& primitive, Operands in, const Tensor& out) {
  const Dims sizes = in[0].sizes();
  const auto spread = [sizes, kept = concat(out.sizes(), Dims::filled(primitive.axes, 1))](const Tensor& x) {
    return expand(reshape(x, kept), sizes);
  };
  if (primitive.reduction == Reduction::Sum || primitive.axes == 0) {
    return {[spread](const Backward& b) { return Tensors{spread(b.grad)}; }};
  }
  if (primitive.reduction == Reduction::Product) {
    return {[spread](const Backward& b) {
              const Tensor& x = b.saved[0];
              if (x.numel() == 0) return Tensors();
              return Tensors{spread(b.grad) * reshape(product_of_others(flatten(x, b.grad.rank(), -1)), x.sizes())};
            },
            {in[0]}};
  }
  // The elements that equal the extreme share its gradient.
  return {[spread](const Backward& b) {
            const Tensor chosen = equals_or_both_nan(b.saved[0], spread(b.saved[1]));
            const Dims dims = Dims::iota(chosen.rank()).slice(b.grad.rank(), chosen.rank());
            return Tensors{where(chosen, spread(b.grad / sum(cast(chosen, b.grad.dtype()), dims)), 0)};
          },
          {in[0], out}};
}

Rule rule_of(const Scan& primitive, Operands in, const Tensor& out) {
  if (primitive.reduction == Reduction::Sum) {
    return {[](const Backward& b) { return Tensors{backwards(cumsum(backwards(b.grad), -1))}; }};
  }
  if (primitive.reduction == Reduction::Product) {
    return {[](const Backward& b) { return Tensors{through_running_product(b.grad, b.saved[0])}; }, {in[0]}};
  }
  // The gradient goes to the last place that had the extreme.
  return {[](const Backward& b) {
            const Tensor& x = b.saved[0];
            const Tensor places =
                record(Scan{Reduction::Max}, {where(equals_or_both_nan(x, b.saved[1]), iota(x.size(-1)), 0)});
            return Tensors{record(Scatter{x.rank() - 1, Scatter::Combine::Add},
                                  {repeated(0, x.sizes(), x.dtype()), places, b.grad})};
          },
          {in[0], out}};
}

Rule rule_of(const Softmax& primitive, Operands /*in*/, const Tensor& out) {
  return {[is_logarithm = primitive.logarithm != 0](const Backward& b) {
            const Tensor& y = b.saved[0];
            if (is_logarithm) return Tensors{b.grad - exp(y) * sum(b.grad, Dims{-1}, true)};
            return Tensors{y * (b.grad - sum(b.grad * y, Dims{-1}, true))};
          },
          {out}};
}

Rule rule_of(const Normalize& primitive, Operands in, const Tensor& /*out*/) {
  // Normalising again costs less than keeping the result.
  return {[primitive](const Backward& b) {
            const Tensor y = record(primitive, {b.saved[0]});
            const Tensor scale = 1 / sqrt(variance(b.saved[0], Dims{-1}, 0, true) + primitive.epsilon);
            return Tensors{(b.grad - mean(b.grad, Dims{-1}, true) - y * mean(b.grad * y, Dims{-1}, true)) * scale};
          },
          {in[0]}};
}

Rule rule_of(const Fft& primitive, Operands /*in*/, const Tensor& /*out*/) {
  return {[primitive](const Backward& b) { return Tensors{through_transform(primitive, b.grad)}; }};
}

}  // namespace penlight::impl::autograd
