#pragma once

#include "graph/element_op.h"
#include "ops/term.h"

namespace penlight::impl {

// Elementwise arithmetic with PyTorch's promotion and broadcasting, in which other operators write their formulas.

/// Promotes integers if `op` is defined only on floats.
Tensor unary(ElementOp op, const Tensor& x);
Tensor binary(ElementOp op, const Term& a, const Term& b);
Tensor where(const Tensor& condition, const Term& if_true, const Term& if_false);

inline Tensor operator+(const Term& a, const Term& b) { return binary(ElementOp::Add, a, b); }
inline Tensor operator-(const Term& a, const Term& b) { return binary(ElementOp::Sub, a, b); }
inline Tensor operator*(const Term& a, const Term& b) { return binary(ElementOp::Mul, a, b); }
/// True division.
Tensor operator/(const Term& a, const Term& b);
Tensor operator-(const Tensor& x);

inline Tensor operator<(const Term& a, const Term& b) { return binary(ElementOp::Less, a, b); }
inline Tensor operator<=(const Term& a, const Term& b) { return binary(ElementOp::LessEqual, a, b); }
inline Tensor operator>(const Term& a, const Term& b) { return b < a; }
inline Tensor operator>=(const Term& a, const Term& b) { return b <= a; }
inline Tensor eq(const Term& a, const Term& b) { return binary(ElementOp::Equal, a, b); }
inline Tensor ne(const Term& a, const Term& b) { return binary(ElementOp::NotEqual, a, b); }
inline Tensor operator&(const Term& a, const Term& b) { return binary(ElementOp::And, a, b); }
inline Tensor operator|(const Term& a, const Term& b) { return binary(ElementOp::Or, a, b); }

inline Tensor maximum(const Term& a, const Term& b) { return binary(ElementOp::Max, a, b); }
inline Tensor minimum(const Term& a, const Term& b) { return binary(ElementOp::Min, a, b); }
inline Tensor clamp(const Term& x, const Term& low, const Term& high) { return minimum(maximum(x, low), high); }
Tensor pow(const Term& base, const Term& exponent);

/// `factor * x`, which records nothing for a factor of 1.
Tensor scaled(const Tensor& x, const Scalar& factor);

Tensor abs(const Tensor& x);
Tensor exp(const Tensor& x);
inline Tensor log(const Tensor& x) { return unary(ElementOp::Log, x); }
inline Tensor log1p(const Tensor& x) { return unary(ElementOp::Log1p, x); }
inline Tensor sqrt(const Tensor& x) { return unary(ElementOp::Sqrt, x); }
inline Tensor sin(const Tensor& x) { return unary(ElementOp::Sin, x); }
inline Tensor cos(const Tensor& x) { return unary(ElementOp::Cos, x); }
inline Tensor tanh(const Tensor& x) { return unary(ElementOp::Tanh, x); }
inline Tensor sigmoid(const Tensor& x) { return unary(ElementOp::Sigmoid, x); }
Tensor relu(const Tensor& x);
/// `result`, which is 0 where `x` is, with a gradient of 0 there. That is PyTorch's choice at the tip of a norm.
Tensor flat_at_zero(const Tensor& x, const Tensor& result);
inline Tensor isnan(const Tensor& x) { return ne(x, x); }

}  // namespace penlight::impl
