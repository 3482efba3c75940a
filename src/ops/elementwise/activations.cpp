#include "ops/elementwise/activations.h"

#include "graph/history.h"
#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/shapes/views.h"

namespace penlight::impl {
namespace {

Tensor hardtanh(const Tensor& self, const Scalar& low, const Scalar& high) {
  for (const Scalar& bound : {low, high}) require_fits(bound, self.dtype());
  const Tensor y = clamp(self, Term::fixed(low).as(self.dtype()), Term::fixed(high).as(self.dtype()));
  return with_gradient(y, {self}, {y}, [low, high](const Backward& b) {
    return Tensors{where(b.saved[0] <= Term::fixed(low), 0, where(b.saved[0] >= Term::fixed(high), 0, b.grad))};
  });
}

Tensor relu6(const Tensor& self) { return hardtanh(self, 0, 6); }

Tensor leaky_relu(const Tensor& self, const Scalar& slope) {
  const Tensor x = widen_floats(self);
  // The maximum is less work, but would have another gradient at 0.
  const bool is_gentle = slope.to_double() > 1e-30 && slope.to_double() <= 1 && !is_tracked(x);
  const Tensor below = x * Term::fixed(slope);
  return cast(is_gentle ? maximum(x, below) : where(x > 0, x, below), self.dtype());
}

Tensor prelu(const Tensor& self, const Tensor& weight) {
  require_dtype_of_weight(self, weight);
  const int64_t channels = self.rank() > 1 ? self.size(1) : 1;
  require(weight.numel() == 1 || weight.numel() == channels, "the weight {} does not fit the {} channels of {}", weight,
          channels, self);
  const Tensor slope = weight.numel() == 1 ? reshape(weight, {}) : along(reshape(weight, {channels}), 1, self.rank());
  return where(self > 0, self, self * slope);
}

Tensor elu(const Tensor& self, const Scalar& alpha, const Scalar& scale, const Scalar& input_scale) {
  const Tensor x = widen_floats(self);
  const Tensor below = scaled(unary(ElementOp::Expm1, scaled(x, input_scale)), alpha);
  return cast(scaled(where(x > 0, x, below), scale), self.dtype());
}

Tensor selu(const Tensor& self) { return elu(self, 1.6732632423543772, 1.0507009873554805, 1); }

Tensor celu(const Tensor& self, const Scalar& alpha) {
  require(!alpha.equals(0), "alpha must not be 0");
  return elu(self, alpha, 1, 1 / alpha.to_double());
}

template <ElementOp kOp>
Tensor on_floats(const Tensor& self) {
  return cast(unary(kOp, widen_floats(self)), self.dtype());
}

Tensor gelu(const Tensor& self, std::string_view approximate) {
  require(approximate == "none" || approximate == "tanh", "approximate must be 'none' or 'tanh', got '{}'",
          approximate);
  return approximate == "none" ? on_floats<ElementOp::Gelu>(self) : on_floats<ElementOp::GeluTanh>(self);
}

Tensor hardsigmoid(const Tensor& self) {
  const Tensor x = widen_floats(self);
  // PyTorch's slope is a float's sixth, in float64 too.
  const auto rule = [](const Backward& b) { return Tensors{where(abs(b.saved[0]) < 3, b.grad * (1.0F / 6), 0)}; };
  return cast(with_gradient(relu6(x + 3) / 6, {x}, {x}, rule), self.dtype());
}

Tensor mish(const Tensor& self) {
  const Tensor x = widen_floats(self);
  // From 20 on the tanh is 1, and further on the exponential would have no finite slope.
  return cast(x * tanh(log1p(exp(minimum(x, 20)))), self.dtype());
}

Tensor softplus(const Tensor& self, const Scalar& beta, const Scalar& threshold) {
  const Tensor x = widen_floats(self);
  const Tensor steep = scaled(x, beta);
  return cast(where(steep > Term::fixed(threshold), x, scaled(log1p(exp(steep)), 1 / beta.to_double())), self.dtype());
}

Tensor threshold(const Tensor& self, const Scalar& limit, const Scalar& value) {
  require_fits(value, self.dtype());
  return where(self <= Term::fixed(limit), Term::fixed(value).as(self.dtype()), self);
}

Tensor hardshrink(const Tensor& self, const Scalar& lambda) { return where(abs(self) <= Term::fixed(lambda), 0, self); }

Tensor softshrink(const Tensor& self, const Scalar& lambda) {
  const double width = lambda.to_double();
  require(width >= 0, "lambda must not be negative, got {}", lambda);
  return where(abs(self) <= width, 0, self - clamp(self, -width, width));
}

Tensor glu(const Tensor& self, int64_t dim) {
  const int64_t size = self.size(dim);
  require(size % 2 == 0, "dimension {} must have an even size, got {}", dim, size);
  return narrow(self, dim, 0, size / 2) * sigmoid(narrow(self, dim, size / 2, size / 2));
}

Tensor softmax_along(const Softmax& primitive, const Tensor& self, int64_t dim) {
  const Tensor rows = record(primitive, {to_rows(widen_floats(self), dim)});
  return contiguous(cast(from_rows(rows, dim, self.rank()), self.dtype()));
}

template <Tensor (*kSoftmax)(const Tensor&, int64_t)>
Tensor in_dtype(const Tensor& self, int64_t dim, OptionalDType dtype) {
  return kSoftmax(cast(self, dtype.value_or(self.dtype())), dim);
}

template <Tensor (*kSoftmax)(const Tensor&, int64_t)>
Tensor perhaps_widened(const Tensor& self, int64_t dim, bool half_to_float) {
  return kSoftmax(half_to_float ? widen(self) : self, dim);
}

}  // namespace

Tensor softmax(const Tensor& self, int64_t dim) { return softmax_along({.logarithm = 0}, self, dim); }

Tensor log_softmax(const Tensor& self, int64_t dim) { return softmax_along({.logarithm = 1}, self, dim); }

Tensor log_sigmoid(const Tensor& self) {
  const Tensor x = widen_floats(self);
  const auto slope = [](const Backward& b) { return Tensors{b.grad * sigmoid(-b.saved[0])}; };
  return cast(with_gradient(minimum(x, 0) - log1p(exp(-abs(x))), {x}, {x}, slope), self.dtype());
}

void add_activations(Registry& ops) {
  ops.add("aten::relu(Tensor self) -> Tensor", relu, kInPlace);
  ops.add("aten::relu6(Tensor self) -> Tensor", relu6, kInPlace);
  ops.add("aten::hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1) -> Tensor", hardtanh, kInPlaceAndOut);
  ops.add("aten::leaky_relu(Tensor self, Scalar negative_slope=0.01) -> Tensor", leaky_relu, kInPlaceAndOut);
  ops.add("aten::prelu(Tensor self, Tensor weight) -> Tensor", prelu);
  ops.add("aten::elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1) -> Tensor", elu,
          kInPlaceAndOut);
  ops.add("aten::selu(Tensor self) -> Tensor", selu, kInPlace);
  ops.add("aten::celu(Tensor self, Scalar alpha=1.) -> Tensor", celu, kInPlace);
  ops.add("aten::gelu(Tensor self, *, str approximate='none') -> Tensor", gelu, kInPlaceAndOut);
  ops.add("aten::silu(Tensor self) -> Tensor", on_floats<ElementOp::Silu>, kInPlaceAndOut);
  ops.add("aten::hardswish(Tensor self) -> Tensor", on_floats<ElementOp::Hardswish>, kInPlaceAndOut);
  ops.add("aten::hardsigmoid(Tensor self) -> Tensor", hardsigmoid, kInPlaceAndOut);
  ops.add("aten::mish(Tensor self) -> Tensor", mish, kInPlaceAndOut);
  ops.add("aten::softplus(Tensor self, Scalar beta=1, Scalar threshold=20) -> Tensor", softplus, kOut);
  ops.add("aten::log_sigmoid(Tensor self) -> Tensor", log_sigmoid, kOut);
  ops.add("aten::threshold(Tensor self, Scalar threshold, Scalar value) -> Tensor", threshold, kInPlaceAndOut);
  ops.add("aten::hardshrink(Tensor self, Scalar lambd=0.5) -> Tensor", hardshrink, kOut);
  ops.add("aten::softshrink(Tensor self, Scalar lambd=0.5) -> Tensor", softshrink, kOut);
  ops.add("aten::glu(Tensor self, int dim=-1) -> Tensor", glu, kOut);
  ops.declare(Trait::Attends, {"aten::softmax", "aten::_softmax", "aten::_safe_softmax"});
  ops.add("aten::softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", in_dtype<softmax>, kOut);
  ops.add("aten::log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor", in_dtype<log_softmax>, kOut);
  ops.add("aten::_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", perhaps_widened<softmax>, kOut);
  ops.add("aten::_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor", perhaps_widened<log_softmax>, kOut);
}

}  // namespace penlight::impl
