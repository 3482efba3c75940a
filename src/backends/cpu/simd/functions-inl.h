// The rarer functions of float32. They compute in float64, where a short series is already right to the last bit of a
// float32. A lane outside a function's ordinary range, such as an infinity, is left to the maths library.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR && !HWY_ARCH_ARM_V7

using Doubles = hn::ScalableTag<double>;
using DoubleVector = hn::Vec<Doubles>;
using DoubleMask = hn::Mask<Doubles>;
using DoubleBits = hn::RebindToUnsigned<Doubles>;

HWY_INLINE DoubleVector wide(double value) { return hn::Set(Doubles(), value); }

template <class... Rest>
HWY_INLINE DoubleVector series(DoubleVector x, double highest, Rest... rest) {
  DoubleVector y = wide(highest);
  ((y = hn::MulAdd(y, x, wide(rest))), ...);
  return y;
}

HWY_INLINE DoubleMask is_within(DoubleVector x, double limit) { return hn::Lt(hn::Abs(x), wide(limit)); }
HWY_INLINE DoubleMask is_finite(DoubleVector x) { return is_within(x, 1e39); }

// Adding this rounds a number, and leaves it in the lowest bits.
constexpr double kWideRounder = 0x1.8p52;

// A sign bit, if the whole number is odd.
HWY_INLINE DoubleVector sign_if_odd(DoubleVector whole) {
  return hn::BitCast(Doubles(), hn::ShiftLeft<63>(hn::BitCast(DoubleBits(), hn::Add(whole, wide(kWideRounder)))));
}

// e to the x, less `less`, which is 0 or 1.
HWY_INLINE DoubleVector wide_exp(DoubleVector x, double less) {
  x = hn::Min(hn::Max(x, wide(-200)), wide(200));
  const DoubleVector rounded = hn::MulAdd(x, wide(std::numbers::log2e), wide(kWideRounder + 1023));
  const DoubleVector r = hn::NegMulAdd(hn::Sub(rounded, wide(kWideRounder + 1023)), wide(std::numbers::ln2), x);
  const DoubleVector scale = hn::BitCast(Doubles(), hn::ShiftLeft<52>(hn::BitCast(DoubleBits(), rounded)));
  const DoubleVector small =
      hn::Mul(r, series(r, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0));
  return hn::MulAdd(scale, small, hn::Sub(scale, wide(less)));
}

// Of a positive, finite number.
HWY_INLINE DoubleVector wide_log(DoubleVector x) {
  const DoubleBits bits;
  constexpr uint64_t kRootOfHalf = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  constexpr uint64_t kOne = std::bit_cast<uint64_t>(1.0);
  const auto moved = hn::Add(hn::BitCast(bits, x), hn::Set(bits, kOne - kRootOfHalf));
  const auto biased = hn::Or(hn::ShiftRight<52>(moved), hn::BitCast(bits, wide(0x1p52)));
  const DoubleVector exponent = hn::Sub(hn::BitCast(Doubles(), biased), wide(0x1p52 + 1023));
  const auto fraction = hn::And(moved, hn::Set(bits, (uint64_t{1} << 52) - 1));
  const DoubleVector m = hn::BitCast(Doubles(), hn::Add(fraction, hn::Set(bits, kRootOfHalf)));
  const DoubleVector s = hn::Div(hn::Sub(m, wide(1)), hn::Add(m, wide(1)));
  const DoubleVector near_one = hn::Mul(s, series(hn::Mul(s, s), 2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2.0));
  return hn::MulAdd(exponent, wide(std::numbers::ln2), near_one);
}

// The sine of x plus `half_turns` times pi, which is 0 or 0.5.
HWY_INLINE DoubleVector wide_sine(DoubleVector x, double half_turns) {
  const DoubleVector n = hn::Round(hn::MulAdd(x, wide(std::numbers::inv_pi), wide(half_turns)));
  const DoubleVector taken = hn::Sub(n, wide(half_turns));
  // Pi, in two parts of which the first multiplies exactly.
  const DoubleVector r =
      hn::NegMulAdd(taken, wide(1.2154201013012384e-10), hn::NegMulAdd(taken, wide(0x1.921fb544p1), x));
  const DoubleVector over_r =
      series(hn::Mul(r, r), 1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1.0);
  return hn::Xor(hn::Mul(r, over_r), sign_if_odd(n));
}

// Of finite numbers that are not both 0.
HWY_INLINE DoubleVector wide_angle(DoubleVector y, DoubleVector x) {
  constexpr double kPi = std::numbers::pi;
  const DoubleVector low = hn::Min(hn::Abs(x), hn::Abs(y));
  const DoubleVector high = hn::Max(hn::Abs(x), hn::Abs(y));
  const DoubleMask is_turned = hn::Gt(low, hn::Mul(high, wide(std::numbers::sqrt2 - 1)));
  const DoubleVector t =
      hn::Div(hn::Sub(low, hn::IfThenElseZero(is_turned, high)), hn::Add(high, hn::IfThenElseZero(is_turned, low)));
  const DoubleVector over_t = series(hn::Mul(t, t), -1.0 / 19, 1.0 / 17, -1.0 / 15, 1.0 / 13, -1.0 / 11, 1.0 / 9,
                                     -1.0 / 7, 1.0 / 5, -1.0 / 3, 1.0);
  DoubleVector angle = hn::MulAdd(t, over_t, hn::IfThenElseZero(is_turned, wide(kPi / 4)));
  angle = hn::IfThenElse(hn::Gt(hn::Abs(y), hn::Abs(x)), hn::Sub(wide(kPi / 2), angle), angle);
  return hn::CopySign(hn::IfThenElse(hn::Lt(x, wide(0)), hn::Sub(wide(kPi), angle), angle), y);
}

// A fit of erf(x) / x up to 4, beyond which a float32 has 1.
HWY_INLINE DoubleVector wide_erf(DoubleVector x) {
  x = hn::Min(hn::Max(x, wide(-4)), wide(4));
  return hn::Mul(
      x, series(hn::MulAdd(hn::Mul(x, x), wide(0.125), wide(-1)), 8.501456590952e-05, -2.428072485883e-04,
                2.126993658973e-04, -3.405594891946e-04, 1.338475906013e-03, -2.884017481968e-03, 4.844837474231e-03,
                -8.407261190105e-03, 1.434152651261e-02, -2.255065917004e-02, 3.306632980676e-02, -4.574775511122e-02,
                5.988543191528e-02, -7.472996191129e-02, 9.020916002444e-02, -1.077103285410e-01, 1.316751101944e-01,
                -1.765762351010e-01, 3.535309956860e-01));
}

struct Lanes {
  DoubleVector value;
  DoubleMask is_ordinary;
};

HWY_INLINE Lanes wide_power(DoubleVector x, DoubleVector y) {
  const DoubleMask is_zero = hn::Eq(x, wide(0));
  const DoubleMask is_whole = hn::Eq(y, hn::Round(y));
  const DoubleVector size = hn::IfThenZeroElse(is_zero, wide_exp(hn::Mul(y, wide_log(hn::Abs(x))), 0));
  const DoubleMask has_root =
      hn::Or(hn::Or(hn::Gt(x, wide(0)), hn::And(is_zero, hn::Gt(y, wide(0)))), hn::And(hn::Lt(x, wide(0)), is_whole));
  return {hn::Xor(size, hn::IfThenElseZero(is_whole, hn::And(x, sign_if_odd(y)))),
          hn::And(hn::And(is_finite(x), is_within(y, 1e6)), has_root)};
}

// Below that quotient, all of this is exact.
template <ElementOp kOp>
HWY_INLINE Lanes wide_division(DoubleVector x, DoubleVector y) {
  const DoubleVector ratio = hn::Div(x, y);
  const DoubleMask is_ordinary = hn::And(is_within(ratio, 0x1p26), is_finite(y));
  if constexpr (kOp == ElementOp::FloorDiv) return {hn::Floor(ratio), is_ordinary};
  const DoubleVector rest = hn::CopySign(hn::NegMulAdd(hn::Trunc(ratio), y, x), x);
  if constexpr (kOp == ElementOp::Fmod) return {rest, is_ordinary};
  return {hn::IfThenElse(hn::Lt(hn::Mul(rest, y), wide(0)), hn::Add(rest, y), rest), is_ordinary};
}

template <ElementOp kOp>
HWY_INLINE Lanes apply_wide(DoubleVector x, [[maybe_unused]] DoubleVector y) {
  using Op = ElementOp;
  if constexpr (kOp == Op::Expm1) return {hn::CopySign(wide_exp(x, 1), x), hn::Eq(x, x)};
  if constexpr (kOp == Op::Log1p) {
    const DoubleVector value = hn::IfThenElse(is_within(x, 0x1p-29), x, wide_log(hn::Add(x, wide(1))));
    return {value, hn::And(is_finite(x), hn::Gt(x, wide(-1)))};
  }
  if constexpr (kOp == Op::Log2 || kOp == Op::Log10) {
    return {hn::Mul(wide_log(x), wide(kOp == Op::Log2 ? std::numbers::log2e : std::numbers::log10e)),
            hn::And(is_finite(x), hn::Gt(x, wide(0)))};
  }
  if constexpr (kOp == Op::Sin || kOp == Op::Cos || kOp == Op::Tan) {
    DoubleVector value = kOp == Op::Cos ? wide_sine(x, 0.5) : hn::IfThenElse(hn::Eq(x, wide(0)), x, wide_sine(x, 0));
    if constexpr (kOp == Op::Tan) value = hn::Div(value, wide_sine(x, 0.5));
    return {value, is_within(x, 1e6)};
  }
  if constexpr (kOp == Op::Asin || kOp == Op::Acos) {
    const DoubleVector other = hn::Sqrt(hn::NegMulAdd(x, x, wide(1)));
    return {kOp == Op::Asin ? wide_angle(x, other) : wide_angle(other, x), hn::Le(hn::Abs(x), wide(1))};
  }
  if constexpr (kOp == Op::Atan) return {wide_angle(x, wide(1)), is_finite(x)};
  if constexpr (kOp == Op::Atan2) {
    const DoubleVector both = hn::Add(hn::Abs(x), hn::Abs(y));
    return {wide_angle(x, y), hn::And(is_finite(both), hn::Gt(both, wide(0)))};
  }
  if constexpr (kOp == Op::Sinh || kOp == Op::Cosh) {
    const DoubleVector e = wide_exp(hn::Abs(x), 1);
    const DoubleVector rest = hn::Div(e, hn::Add(e, wide(1)));
    if constexpr (kOp == Op::Sinh) return {hn::CopySign(hn::Mul(hn::Add(e, rest), wide(0.5)), x), hn::Eq(x, x)};
    return {hn::MulAdd(hn::Sub(e, rest), wide(0.5), wide(1)), hn::Eq(x, x)};
  }
  if constexpr (kOp == Op::Erf) return {wide_erf(x), hn::Eq(x, x)};
  if constexpr (kOp == Op::Pow) return wide_power(x, y);
  if constexpr (kOp == Op::Hypot)
    return {hn::Sqrt(hn::MulAdd(x, x, hn::Mul(y, y))), hn::And(is_finite(x), is_finite(y))};
  if constexpr (kOp == Op::FloorDiv || kOp == Op::Remainder || kOp == Op::Fmod) return wide_division<kOp>(x, y);
}

// `out` may be an operand.
HWY_NOINLINE void store_mended(ElementOp op, const float* a, const float* b, const double* values, float* out,
                               int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    out[i] = values[i] == values[i] ? static_cast<float>(values[i]) : exact_function(op, a[i], b[i]);
}

template <ElementOp kOp>
struct WideLoop {
  static void run(const void* a, const void* b, const void* /*c*/, void* out, int64_t count) {
    const Doubles d;
    const hn::Rebind<float, Doubles> narrow;
    const auto* first = static_cast<const float*>(a);
    const auto* second = static_cast<const float*>(arity_of(kOp) == 1 ? a : b);
    auto* results = static_cast<float*>(out);
    for (int64_t i = 0; i < count; i += kLanes<Doubles>) {
      const int64_t left = count - i;
      const DoubleVector x = hn::PromoteTo(d, load_some(narrow, first + i, left, 0.5F));
      const Lanes lanes =
          apply_wide<kOp>(x, arity_of(kOp) == 1 ? x : hn::PromoteTo(d, load_some(narrow, second + i, left, 0.5F)));
      if (HWY_LIKELY(left >= kLanes<Doubles> && hn::AllTrue(d, lanes.is_ordinary))) {
        hn::StoreU(hn::DemoteTo(narrow, lanes.value), narrow, results + i);
        continue;
      }
      double values[kLanes<Doubles>];
      hn::StoreU(hn::IfThenElse(lanes.is_ordinary, lanes.value, wide(std::numeric_limits<double>::quiet_NaN())), d,
                 values);
      store_mended(kOp, first + i, second + i, values, results + i, HWY_MIN(left, kLanes<Doubles>));
    }
  }
};

ElementLoop function_loop(ElementOp op) {
  using Op = ElementOp;
  if constexpr (kIsSelectiveBuild) return nullptr;
  if (const ElementLoop plain = loop_among<PlainLoop, Op::Sign, Op::Ceil, Op::Trunc>(op)) return plain;
  return loop_among<WideLoop, Op::Expm1, Op::Log1p, Op::Log2, Op::Log10, Op::Sin, Op::Cos, Op::Tan, Op::Asin, Op::Acos,
                    Op::Atan, Op::Atan2, Op::Sinh, Op::Cosh, Op::Erf, Op::Pow, Op::Hypot, Op::FloorDiv, Op::Remainder,
                    Op::Fmod>(op);
}

// Of float64 itself: the arithmetic, and the one function that models use much.
template <ElementOp kOp>
struct DoubleLoop {
  static void run(const void* a, const void* b, const void* /*c*/, void* out, int64_t count) {
    const Doubles d;
    for (int64_t i = 0; i < count; i += kLanes<Doubles>) {
      DoubleVector x = load_some(d, static_cast<const double*>(a) + i, count - i);
      const DoubleVector y = load_some(d, static_cast<const double*>(arity_of(kOp) == 1 ? a : b) + i, count - i);
      if constexpr (kOp == ElementOp::Add) x = hn::Add(x, y);
      if constexpr (kOp == ElementOp::Sub) x = hn::Sub(x, y);
      if constexpr (kOp == ElementOp::Mul) x = hn::Mul(x, y);
      if constexpr (kOp == ElementOp::Div) x = hn::Div(x, y);
      if constexpr (kOp == ElementOp::Sqrt) x = hn::Sqrt(x);
      if constexpr (kOp == ElementOp::Exp) x = hn::AllTrue(d, is_within(x, 700)) ? hn::Exp(d, x) : exact_exp(x);
      store_some(x, d, static_cast<double*>(out) + i, count - i);
    }
  }

  static HWY_NOINLINE DoubleVector exact_exp(DoubleVector x) {
    const Doubles d;
    HWY_ALIGN double lanes[kLanes<Doubles>];
    hn::Store(x, d, lanes);
    for (double& lane : lanes) lane = std::exp(lane);
    // A lane's result must not depend on its neighbours.
    const DoubleMask is_ordinary = is_within(x, 700);
    return hn::IfThenElse(is_ordinary, hn::Exp(d, hn::IfThenElseZero(is_ordinary, x)), hn::Load(d, lanes));
  }
};

ElementLoop double_loop(ElementOp op) {
  using Op = ElementOp;
  if constexpr (kIsSelectiveBuild) return nullptr;
  return loop_among<DoubleLoop, Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Sqrt, Op::Exp>(op);
}

#else

ElementLoop function_loop(ElementOp /*op*/) { return nullptr; }
ElementLoop double_loop(ElementOp /*op*/) { return nullptr; }

#endif

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
