#pragma once

#include <cstdint>
#include <string_view>

#include "core/dtype.h"

namespace penlight::impl {

/// What an Elementwise primitive computes. Integers wrap around, and NaN propagates.
enum class ElementOp : int64_t {
  Cast,  // To the same dtype, it is a copy.
  // One operand of any dtype.
  Neg,
  Abs,
  Sign,
  // One floating-point operand.
  Floor,
  Ceil,
  Round,  // Half to even.
  Trunc,
  Sqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Log2,
  Log10,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Erf,
  Sigmoid,
  Silu,
  Gelu,
  GeluTanh,
  Hardswish,
  // Two operands of any dtype. Dividing integers by zero is an error.
  Add,
  Sub,
  Mul,
  Div,  // Integers truncate.
  FloorDiv,
  Remainder,  // With the divisor's sign.
  Fmod,       // With the dividend's sign.
  Pow,
  Max,
  Min,
  // Two floating-point operands.
  Atan2,
  Hypot,
  // Two operands that are integers or bool.
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  WrapIndex,  // (index, size): a negative index counts from the end, and one out of range is an error.
  // Two operands of any dtype, giving bool.
  Equal,
  NotEqual,
  Less,
  LessEqual,
  // (bool condition, if true, if false).
  Select,
};

std::string_view name_of(ElementOp op);

constexpr int arity_of(ElementOp op) { return op < ElementOp::Add ? 1 : op < ElementOp::Select ? 2 : 3; }

constexpr bool is_comparison(ElementOp op) { return op >= ElementOp::Equal && op <= ElementOp::LessEqual; }

/// Whether `op` is defined on operands of `dtype`.
constexpr bool accepts(ElementOp op, DType dtype) {
  const bool needs_floats =
      (op >= ElementOp::Floor && op <= ElementOp::Hardswish) || op == ElementOp::Atan2 || op == ElementOp::Hypot;
  const bool needs_integers = op >= ElementOp::And && op <= ElementOp::WrapIndex;
  return !is_complex(dtype) && (is_floating(dtype) ? !needs_integers : !needs_floats);
}

/// Whether some data makes `op` fail.
constexpr bool can_fail(ElementOp op, DType dtype) {
  return op == ElementOp::WrapIndex || (op >= ElementOp::Div && op <= ElementOp::Fmod && !is_floating(dtype));
}

}  // namespace penlight::impl
