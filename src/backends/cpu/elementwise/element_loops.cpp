// The plain loops for what has no SIMD loop. They exist for double and int64 alone; other dtypes convert.

#include "backends/cpu/elementwise/element_loops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

namespace penlight::impl::cpu {
namespace {

using Op = ElementOp;

template <class T, class Function>
ElementLoop loop_of(Function /*stateless*/) {
  return [](const void* a, [[maybe_unused]] const void* b, const void* /*c*/, void* out, int64_t count) {
    const auto* x = static_cast<const T*>(a);
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<Function, T>) {
        static_cast<T*>(out)[i] = Function{}(x[i]);
      } else {
        static_cast<std::invoke_result_t<Function, T, T>*>(out)[i] = Function{}(x[i], static_cast<const T*>(b)[i]);
      }
    }
  };
}

// What doubles and integers share.
template <class T>
ElementLoop ordering_loop(ElementOp op) {
  switch (op) {
    case Op::Sign: return loop_of<T>([](T x) -> T { return x > 0 ? 1 : x < 0 ? -1 : 0; });
    case Op::Max: return loop_of<T>([](T x, T y) { return x >= y || std::isnan(x) ? x : y; });
    case Op::Min: return loop_of<T>([](T x, T y) { return x <= y || std::isnan(x) ? x : y; });
    case Op::Equal: return loop_of<T>([](T x, T y) { return x == y; });
    case Op::NotEqual: return loop_of<T>([](T x, T y) { return x != y; });
    case Op::Less: return loop_of<T>([](T x, T y) { return x < y; });
    case Op::LessEqual: return loop_of<T>([](T x, T y) { return x <= y; });
    default: fail(ErrorCode::Internal, "internal error: there is no loop for {}", name_of(op));
  }
}

template <class T>
bool signs_differ(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0);
}

double floor_divide(double x, double y) {
  if (y == 0) return x / y;
  // From the exact remainder, since x / y may round up to a whole number that is too large.
  const double remainder = std::fmod(x, y);
  const double quotient = std::nearbyint((x - remainder) / y) - (signs_differ(remainder, y) ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, x / y) : quotient;
}

double gelu_tanh(double x) {
  const double inner = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x);
  return x * (1 + std::tanh(inner)) / 2;
}

ElementLoop double_loop(ElementOp op) {
  const auto loop = [](auto function) { return loop_of<double>(function); };
  switch (op) {
    case Op::Neg: return loop([](double x) { return -x; });
    case Op::Abs: return loop([](double x) { return std::abs(x); });
    case Op::Floor: return loop([](double x) { return std::floor(x); });
    case Op::Ceil: return loop([](double x) { return std::ceil(x); });
    case Op::Round: return loop([](double x) { return std::nearbyint(x); });
    case Op::Trunc: return loop([](double x) { return std::trunc(x); });
    case Op::Sqrt: return loop([](double x) { return std::sqrt(x); });
    case Op::Exp: return loop([](double x) { return std::exp(x); });
    case Op::Expm1: return loop([](double x) { return std::expm1(x); });
    case Op::Log: return loop([](double x) { return std::log(x); });
    case Op::Log1p: return loop([](double x) { return std::log1p(x); });
    case Op::Log2: return loop([](double x) { return std::log2(x); });
    case Op::Log10: return loop([](double x) { return std::log10(x); });
    case Op::Sin: return loop([](double x) { return std::sin(x); });
    case Op::Cos: return loop([](double x) { return std::cos(x); });
    case Op::Tan: return loop([](double x) { return std::tan(x); });
    case Op::Asin: return loop([](double x) { return std::asin(x); });
    case Op::Acos: return loop([](double x) { return std::acos(x); });
    case Op::Atan: return loop([](double x) { return std::atan(x); });
    case Op::Sinh: return loop([](double x) { return std::sinh(x); });
    case Op::Cosh: return loop([](double x) { return std::cosh(x); });
    case Op::Tanh: return loop([](double x) { return std::tanh(x); });
    case Op::Erf: return loop([](double x) { return std::erf(x); });
    case Op::Sigmoid: return loop([](double x) { return 1 / (1 + std::exp(-x)); });
    case Op::Silu: return loop([](double x) { return x / (1 + std::exp(-x)); });
    case Op::Gelu: return loop([](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; });
    case Op::GeluTanh: return loop([](double x) { return gelu_tanh(x); });
    case Op::Hardswish: return loop([](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; });
    case Op::Add: return loop([](double x, double y) { return x + y; });
    case Op::Sub: return loop([](double x, double y) { return x - y; });
    case Op::Mul: return loop([](double x, double y) { return x * y; });
    case Op::Div: return loop([](double x, double y) { return x / y; });
    case Op::FloorDiv: return loop([](double x, double y) { return floor_divide(x, y); });
    case Op::Remainder:
      return loop([](double x, double y) {
        const double remainder = std::fmod(x, y);
        return signs_differ(remainder, y) ? remainder + y : remainder;
      });
    case Op::Fmod: return loop([](double x, double y) { return std::fmod(x, y); });
    case Op::Pow: return loop([](double x, double y) { return std::pow(x, y); });
    case Op::Atan2: return loop([](double x, double y) { return std::atan2(x, y); });
    case Op::Hypot: return loop([](double x, double y) { return std::hypot(x, y); });
    default: return ordering_loop<double>(op);
  }
}

int64_t negated(int64_t x) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }

struct Division {
  int64_t quotient;
  int64_t remainder;
};

Division divide(int64_t x, int64_t y) {
  require(y != 0, "cannot divide the integer {} by zero", x);
  // The lowest int64 over -1 would raise a signal.
  return y == -1 ? Division{negated(x), 0} : Division{x / y, x % y};
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) result *= square;
  }
  return static_cast<int64_t>(result);
}

int64_t wrap_index(int64_t index, int64_t size) {
  require(index >= -size && index < size, "index {} is out of range for a dimension of size {}", index, size);
  return index < 0 ? index + size : index;
}

ElementLoop int64_loop(ElementOp op) {
  const auto loop = [](auto function) { return loop_of<int64_t>(function); };
  const auto wrapping = [](auto function) { return loop_of<uint64_t>(function); };
  switch (op) {
    case Op::Neg: return loop([](int64_t x) { return negated(x); });
    case Op::Abs: return loop([](int64_t x) { return x < 0 ? negated(x) : x; });
    case Op::Add: return wrapping([](uint64_t x, uint64_t y) { return x + y; });
    case Op::Sub: return wrapping([](uint64_t x, uint64_t y) { return x - y; });
    case Op::Mul: return wrapping([](uint64_t x, uint64_t y) { return x * y; });
    case Op::Div: return loop([](int64_t x, int64_t y) { return divide(x, y).quotient; });
    case Op::FloorDiv:
      return loop([](int64_t x, int64_t y) {
        const Division division = divide(x, y);
        return division.quotient - (signs_differ(division.remainder, y) ? 1 : 0);
      });
    case Op::Remainder:
      return loop([](int64_t x, int64_t y) {
        const int64_t remainder = divide(x, y).remainder;
        return signs_differ(remainder, y) ? remainder + y : remainder;
      });
    case Op::Fmod: return loop([](int64_t x, int64_t y) { return divide(x, y).remainder; });
    case Op::Pow: return loop([](int64_t x, int64_t y) { return power(x, y); });
    case Op::And: return loop([](int64_t x, int64_t y) { return x & y; });
    case Op::Or: return loop([](int64_t x, int64_t y) { return x | y; });
    case Op::Xor: return loop([](int64_t x, int64_t y) { return x ^ y; });
    case Op::ShiftLeft: return wrapping([](uint64_t x, uint64_t y) { return y < 64 ? x << y : uint64_t{0}; });
    case Op::ShiftRight: return loop([](int64_t x, int64_t y) { return x >> (y >= 0 && y < 64 ? y : 63); });
    case Op::WrapIndex: return loop([](int64_t x, int64_t y) { return wrap_index(x, y); });
    default: return ordering_loop<int64_t>(op);
  }
}

template <size_t kSize>
void select(const void* conditions, const void* if_true, const void* if_false, void* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    // By index, since a branch on the data would often be mispredicted.
    const void* chosen = std::array{if_false, if_true}[static_cast<const uint8_t*>(conditions)[i] != 0 ? 1 : 0];
    std::memcpy(static_cast<std::byte*>(out) + i * kSize, static_cast<const std::byte*>(chosen) + i * kSize, kSize);
  }
}

}  // namespace

float exact_function(ElementOp op, float a, float b) {
  const std::array<double, 2> operands = {a, b};
  double result = 0;
  double_loop(op)(operands.data(), &operands[1], nullptr, &result, 1);
  return static_cast<float>(result);
}

TypedLoop find_loop(ElementOp op, DType dtype, const Simd& simd) {
  if (op == Op::Select) {
    const size_t size = size_of(dtype);
    return {size == 1 ? select<1> : size == 2 ? select<2> : size == 4 ? simd.float_loop(op) : select<8>, dtype};
  }
  if (!is_floating(dtype)) {
    if (const ElementLoop on_flags = dtype == DType::Bool ? simd.integer_loop(op, dtype) : nullptr)
      return {on_flags, dtype};
    const bool fits_int32 = size_of(dtype) <= 2 || dtype == DType::Int32;
    if (const ElementLoop loop = fits_int32 ? simd.integer_loop(op, DType::Int32) : nullptr)
      return {loop, DType::Int32};
    const bool is_byte = dtype == DType::UInt8 || dtype == DType::Int8;
    if (is_byte && (op == Op::Max || op == Op::Min)) return {simd.float_loop(op), DType::Float32};
    return {int64_loop(op), DType::Int64};
  }
  if (const ElementLoop loop = dtype == DType::Float64 ? simd.double_loop(op) : nullptr) return {loop, dtype};
  ElementLoop vectorised = dtype == DType::Float64 ? nullptr : simd.float_loop(op);
  if (dtype != DType::Float64 && vectorised == nullptr) vectorised = simd.function_loop(op);
  return vectorised != nullptr ? TypedLoop{vectorised, DType::Float32} : TypedLoop{double_loop(op), DType::Float64};
}

}  // namespace penlight::impl::cpu
