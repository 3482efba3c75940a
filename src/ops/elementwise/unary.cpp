#include <cmath>
#include <numbers>

#include "graph/record.h"
#include "ops/arguments.h"
#include "ops/creation/conversion.h"
#include "ops/elementwise/arithmetic.h"

namespace penlight::impl {
namespace {

using Unary = Tensor (*)(const Tensor&);

template <ElementOp kOp>
Tensor apply(const Tensor& self) {
  return unary(kOp, self);
}

template <ElementOp kOp>
Tensor to_whole(const Tensor& self) {
  return is_integer(self.dtype()) ? clone(self) : unary(kOp, self);
}

// A formula of several steps on real numbers, which rounds to a 16-bit float only at the end.
template <Unary kFormula>
Tensor in_floats(const Tensor& self) {
  const DType dtype = fractional_dtype(self.dtype());
  return cast(kFormula(widen_floats(cast(self, dtype))), dtype);
}

Tensor negate(const Tensor& x) { return -x; }
Tensor square(const Tensor& x) { return pow(x, 2); }
Tensor reciprocal(const Tensor& x) { return 1 / x; }
Tensor rsqrt(const Tensor& x) { return 1 / sqrt(x); }
Tensor exp2(const Tensor& x) { return pow(2, x); }
Tensor frac(const Tensor& x) { return x - unary(ElementOp::Trunc, x); }
Tensor deg2rad(const Tensor& x) { return x * (std::numbers::pi / 180); }
Tensor rad2deg(const Tensor& x) { return x * (180 / std::numbers::pi); }
Tensor atanh(const Tensor& x) { return (log1p(x) - log1p(-x)) * 0.5; }

Tensor sinc(const Tensor& x) {
  const Tensor angle = x * std::numbers::pi;
  return where(eq(x, 0), 1, sin(angle) / angle);
}

// Beyond this, asinh(x) and acosh(x) equal log(2x) in float64; the general formulas would overflow further on.
constexpr double kHuge = 1e9;

Tensor asinh(const Tensor& x) {
  const Tensor a = abs(x);
  const Tensor size = where(a > kHuge, log(a) + std::numbers::ln2, log1p(a + a * a / (1 + sqrt(a * a + 1))));
  return where(x < 0, -size, size);
}

Tensor acosh(const Tensor& x) {
  const Tensor above = x - 1;
  return where(x > kHuge, log(x) + std::numbers::ln2, log1p(above + sqrt(above) * sqrt(x + 1)));
}

Tensor logit(const Tensor& self, std::optional<double> eps) {
  const DType dtype = fractional_dtype(self.dtype());
  Tensor x = widen_floats(cast(self, dtype));
  if (eps && *eps >= 0) x = where(x < *eps, *eps, minimum(x, 1 - *eps));
  return cast(log(x / (1 - x)), dtype);
}

Tensor round_to(const Tensor& self, int64_t decimals) {
  const Tensor x = widen_floats(self);
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  return cast(decimals < 0 ? unary(ElementOp::Round, x / scale) * scale : unary(ElementOp::Round, x * scale) / scale,
              self.dtype());
}

constexpr std::pair<std::string_view, Unary> kFunctions[] = {
    {"neg", negate},
    {"abs", abs},
    {"sign", apply<ElementOp::Sign>},
    {"floor", to_whole<ElementOp::Floor>},
    {"ceil", to_whole<ElementOp::Ceil>},
    {"round", to_whole<ElementOp::Round>},
    {"trunc", to_whole<ElementOp::Trunc>},
    {"frac", in_floats<frac>},
    {"square", square},
    {"reciprocal", reciprocal},
    {"sqrt", sqrt},
    {"rsqrt", in_floats<rsqrt>},
    {"exp", exp},
    {"exp2", in_floats<exp2>},
    {"expm1", apply<ElementOp::Expm1>},
    {"log", log},
    {"log1p", log1p},
    {"log2", apply<ElementOp::Log2>},
    {"log10", apply<ElementOp::Log10>},
    {"sin", sin},
    {"cos", cos},
    {"tan", apply<ElementOp::Tan>},
    {"asin", apply<ElementOp::Asin>},
    {"acos", apply<ElementOp::Acos>},
    {"atan", apply<ElementOp::Atan>},
    {"sinh", apply<ElementOp::Sinh>},
    {"cosh", apply<ElementOp::Cosh>},
    {"tanh", tanh},
    {"asinh", in_floats<asinh>},
    {"acosh", in_floats<acosh>},
    {"atanh", in_floats<atanh>},
    {"sinc", in_floats<sinc>},
    {"erf", apply<ElementOp::Erf>},
    {"sigmoid", sigmoid},
    {"deg2rad", in_floats<deg2rad>},
    {"rad2deg", in_floats<rad2deg>},
};

}  // namespace

void add_unary(Registry& ops) {
  for (const auto& [name, function] : kFunctions) {
    ops.add(fmt::format("aten::{}(Tensor self) -> Tensor", name), function, kInPlaceAndOut);
  }
  ops.add("aten::round.decimals(Tensor self, *, int decimals) -> Tensor", round_to, kInPlaceAndOut);
  ops.add("aten::logit(Tensor self, float? eps=None) -> Tensor", logit, kInPlaceAndOut);
  ops.add("prim::abs(Tensor x) -> Tensor", abs);
}

}  // namespace penlight::impl
