// The float32 loops of elementwise chains. The maths is one function of vectors; one loop owns the tails.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

// Highway's Log, extended to zero, negative numbers, infinity and NaN.
HWY_INLINE FloatVector logarithm(FloatVector x) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto ordinary = hn::And(hn::Gt(x, splat(0)), hn::Lt(x, splat(kInfinity)));
  auto special = hn::IfThenElse(hn::Lt(x, splat(0)), splat(std::numeric_limits<float>::quiet_NaN()), x);
  special = hn::IfThenElse(hn::Eq(x, splat(0)), splat(-kInfinity), special);
  return hn::IfThenElse(ordinary, hn::Log(Floats(), hn::IfThenElse(ordinary, x, splat(1))), special);
}

// x times the normal distribution function, to within 1e-7. A polynomial is fitted to the logarithm of the tail.
HWY_INLINE FloatVector gelu(FloatVector x) {
  constexpr float kEnd = 8;  // Beyond it the tail is below 1e-15.
  const Floats d;
  const auto z = at_most(hn::Abs(x), splat(kEnd));
  const auto power = polynomial(d, z, 1.74653543e-6F, 9.43643182e-6F, -6.47121880e-4F, 7.77194119e-3F, -5.30060479e-2F,
                                -0.459040144F, -1.15112303F, -1.0F);
  const auto rounded = hn::Add(power, splat(kRounder));
  const auto near_one = polynomial(d, hn::Sub(power, hn::Sub(rounded, splat(kRounder))), 1.32647273e-3F, 9.67151279e-3F,
                                   5.55073374e-2F, 0.240222421F, 0.693146978F, 1.0F);
  const auto tail = hn::IfThenElseZero(hn::Lt(z, splat(kEnd)), hn::Mul(near_one, power_of_two(d, rounded)));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, splat(0)), tail, hn::Sub(splat(1), tail)));
}

HWY_INLINE FloatVector times_sigmoid(FloatVector x, FloatVector of) {
  return hn::Div(x, hn::Add(splat(1), quick_exponential(Floats(), hn::Neg(of))));
}

template <ElementOp kOp>
HWY_INLINE FloatVector apply(FloatVector a, [[maybe_unused]] FloatVector b) {
  using Op = ElementOp;
  if constexpr (kOp == Op::Neg) return hn::Neg(a);
  if constexpr (kOp == Op::Abs) return hn::Abs(a);
  if constexpr (kOp == Op::Floor) return hn::Floor(a);
  if constexpr (kOp == Op::Ceil) return hn::Ceil(a);
  if constexpr (kOp == Op::Trunc) return hn::Trunc(a);
  if constexpr (kOp == Op::Sign) return hn::IfThenElseZero(hn::Gt(hn::Abs(a), splat(0)), hn::CopySign(splat(1), a));
  if constexpr (kOp == Op::Round) return hn::Round(a);
  if constexpr (kOp == Op::Sqrt) return hn::Sqrt(a);
  if constexpr (kOp == Op::Exp) return exponential(Floats(), a);
  if constexpr (kOp == Op::Log) return logarithm(a);
  if constexpr (kOp == Op::Tanh) return hyperbolic_tangent(Floats(), a);
  if constexpr (kOp == Op::Sigmoid) return sigmoid(Floats(), a);
  if constexpr (kOp == Op::Silu) return times_sigmoid(a, a);
  if constexpr (kOp == Op::Gelu) return gelu(a);
  // (1 + tanh u) / 2 is sigmoid(2 u).
  if constexpr (kOp == Op::GeluTanh) {
    return times_sigmoid(a, hn::Mul(a, hn::MulAdd(hn::Mul(a, a), splat(1.59576912F * 0.044715F), splat(1.59576912F))));
  }
  if constexpr (kOp == Op::Hardswish) {
    return hn::Mul(a, hn::Mul(at_most(at_least(hn::Add(a, splat(3)), splat(0)), splat(6)), splat(1.0F / 6)));
  }
  if constexpr (kOp == Op::Add) return hn::Add(a, b);
  if constexpr (kOp == Op::Sub) return hn::Sub(a, b);
  if constexpr (kOp == Op::Mul) return hn::Mul(a, b);
  if constexpr (kOp == Op::Div) return hn::Div(a, b);
  if constexpr (kOp == Op::Max) return maximum(a, b);
  if constexpr (kOp == Op::Min) return minimum(a, b);
  // A comparison gives 1 or 0, which `store_result` narrows.
  if constexpr (kOp == Op::Equal) return hn::IfThenElseZero(hn::Eq(a, b), splat(1));
  if constexpr (kOp == Op::NotEqual) return hn::IfThenZeroElse(hn::Eq(a, b), splat(1));
  if constexpr (kOp == Op::Less) return hn::IfThenElseZero(hn::Lt(a, b), splat(1));
  if constexpr (kOp == Op::LessEqual) return hn::IfThenElseZero(hn::Le(a, b), splat(1));
}

template <ElementOp kOp>
HWY_INLINE void store_result(FloatVector result, void* out, int64_t at, int64_t count) {
  if constexpr (is_comparison(kOp)) {
    const hn::Rebind<uint8_t, Floats> bytes;
    const auto integers = hn::ConvertTo(hn::RebindToSigned<Floats>(), result);
    store_some(hn::DemoteTo(bytes, integers), bytes, static_cast<uint8_t*>(out) + at, count);
  } else {
    store_some(result, Floats(), static_cast<float*>(out) + at, count);
  }
}

template <ElementOp kOp>
void element_loop(const void* a, const void* b, const void* /*c*/, void* out, int64_t count) {
  const Floats d;
  const auto* first = static_cast<const float*>(a);
  const auto* second = static_cast<const float*>(arity_of(kOp) == 1 ? a : b);
  int64_t i = 0;
  // A loop's own instructions would outnumber those of a simple op.
  constexpr int64_t kVectors = (arity_of(kOp) == 2 || kOp == ElementOp::Round) && kLanes < Floats >> 1 ? 4 : 0;
  for (; kVectors > 0 && i + kVectors * kLanes<Floats> <= count;) {
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v, i += kLanes<Floats>) {
      store_result<kOp>(apply<kOp>(hn::LoadU(d, first + i), hn::LoadU(d, second + i)), out, i, kLanes<Floats>);
    }
  }
  for (; i + kLanes<Floats> <= count; i += kLanes<Floats>) {
    store_result<kOp>(apply<kOp>(hn::LoadU(d, first + i), hn::LoadU(d, second + i)), out, i, kLanes<Floats>);
  }
  if (i == count) return;
  store_result<kOp>(apply<kOp>(load_some(d, first + i, count - i, 1), load_some(d, second + i, count - i, 1)), out, i,
                    count - i);
}

void select_loop(const void* conditions, const void* if_true, const void* if_false, void* out, int64_t count) {
  const Floats d;
  const hn::RebindToSigned<Floats> integers;
  for (int64_t i = 0; i < count; i += kLanes<Floats>) {
    const auto bytes = load_some(hn::Rebind<uint8_t, Floats>(), static_cast<const uint8_t*>(conditions) + i, count - i);
    const auto is_false = hn::RebindMask(d, hn::Eq(hn::PromoteTo(integers, bytes), hn::Zero(integers)));
    store_some(hn::IfThenElse(is_false, load_some(d, static_cast<const float*>(if_false) + i, count - i),
                              load_some(d, static_cast<const float*>(if_true) + i, count - i)),
               d, static_cast<float*>(out) + i, count - i);
  }
}

template <class Byte>
void widen_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const Floats d;
  for (int64_t i = 0; i < count; i += kLanes<Floats>) {
    const auto bytes = load_some(hn::Rebind<Byte, Floats>(), static_cast<const Byte*>(a) + i, count - i);
    const auto floats = hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<Floats>(), bytes));
    store_some(floats, d, static_cast<float*>(out) + i, count - i);
  }
}

HWY_INLINE auto lowest_bytes(hn::Vec<hn::RebindToSigned<Floats>> x) {
  using Bytes = hn::Rebind<uint8_t, Floats>;
#if HWY_TARGET == HWY_AVX3
  return hn::Vec<Bytes>{_mm512_maskz_cvtepi32_epi8(0xffff, x.raw)};  // Highway 1.0.3 takes four instructions.
#else
  return hn::TruncateTo(Bytes(), hn::BitCast(hn::RebindToUnsigned<Floats>(), x));
#endif
}

// Keeps the lowest byte of the integer, as a cast does, and so serves both signs.
void narrow_loop(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const hn::RebindToSigned<Floats> integers;
  const hn::Rebind<uint8_t, Floats> bytes;
  for (int64_t i = 0; i < count; i += kLanes<Floats>) {
    const auto x = load_some(Floats(), static_cast<const float*>(a) + i, count - i);
    // From 2^31 on, a float is a multiple of 256.
    const auto whole = hn::ConvertTo(integers, hn::IfThenElseZero(hn::Lt(hn::Abs(x), splat(0x1p31F)), x));
    store_some(lowest_bytes(whole), bytes, static_cast<uint8_t*>(out) + i, count - i);
  }
}

ElementLoop cast_loop(DType from, DType to) {
  if (from == DType::Float32 && to == DType::Float16) return narrow_halves<to_float16>;
  if (from == DType::Float32 && to == DType::BFloat16) return narrow_halves<to_bfloat16>;
  if (from == DType::Float16 && to == DType::Float32) return widen_halves<from_float16>;
  if (from == DType::BFloat16 && to == DType::Float32) return widen_halves<from_bfloat16>;
  if (from == DType::Float32 && (to == DType::UInt8 || to == DType::Int8)) return narrow_loop;
  if (to != DType::Float32) return nullptr;
  return from == DType::UInt8 ? widen_loop<uint8_t> : from == DType::Int8 ? widen_loop<int8_t> : nullptr;
}

template <template <ElementOp> class Loop, ElementOp... kOps>
auto loop_among(ElementOp op) {
  std::common_type_t<decltype(&Loop<kOps>::run)...> loop = nullptr;
  static_cast<void>(((op == kOps && (loop = Loop<kOps>::run) != nullptr) || ...));
  return loop;
}

// `Loop<op>::run`, if `apply` has the op.
template <template <ElementOp> class Loop>
ElementLoop loop_of(ElementOp op) {
  using Op = ElementOp;
  return loop_among<Loop, Op::Neg, Op::Abs, Op::Floor, Op::Round, Op::Sqrt, Op::Exp, Op::Log, Op::Tanh, Op::Sigmoid,
                    Op::Silu, Op::Gelu, Op::GeluTanh, Op::Hardswish, Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Max,
                    Op::Min, Op::Equal, Op::NotEqual, Op::Less, Op::LessEqual>(op);
}

template <ElementOp kOp>
struct PlainLoop {
  static void run(const void* a, const void* b, const void* c, void* out, int64_t count) {
    element_loop<kOp>(a, b, c, out, count);
  }
};

ElementLoop float_loop(ElementOp op) { return op == ElementOp::Select ? select_loop : loop_of<PlainLoop>(op); }

template <ElementOp kOp>
struct Choice {
  static void run(const float* a, const float* b, const float* if_true, const float* if_false, float* out,
                  int64_t count) {
    const Floats d;
    const auto step = [&](int64_t i, int64_t left) HWY_ATTR {
      const auto x = load_some(d, a + i, left);
      const auto y = load_some(d, b + i, left);
      const auto holds = kOp == ElementOp::Less        ? hn::Lt(x, y)
                         : kOp == ElementOp::LessEqual ? hn::Le(x, y)
                                                       : hn::Eq(x, y);
      store_some(hn::IfThenElse(holds, load_some(d, if_true + i, left), load_some(d, if_false + i, left)), d, out + i,
                 left);
    };
    int64_t i = 0;
    for (; i + kLanes<Floats> <= count; i += kLanes<Floats>) step(i, kLanes<Floats>);
    if (i < count) step(i, count - i);
  }
};

ChoiceLoop choice_loop(ElementOp comparison) {
  if constexpr (kIsSelectiveBuild) return nullptr;
  return loop_among<Choice, ElementOp::Less, ElementOp::LessEqual, ElementOp::Equal>(comparison);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
