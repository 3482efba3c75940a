// What the other kernels share. Like them, it is included by kernels-inl.h alone, once for each target.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
using Lane = hn::TFromD<D>;
template <class D>
constexpr int64_t kLanes = hn::MaxLanes(D());

using Floats = hn::ScalableTag<float>;
using FloatVector = hn::Vec<Floats>;

HWY_INLINE FloatVector splat(float value) { return hn::Set(Floats(), value); }

// Only AVX-512's masks promise to touch nothing beyond their lanes.
template <class D>
constexpr bool kHasMasks = HWY_TARGET == HWY_AVX3&& kLanes<D> == 16;

// Loads and stores `count` lanes, so that a row's end gets the same arithmetic as its middle.
template <class D>
HWY_INLINE hn::Vec<D> load_some(D d, const Lane<D>* from, int64_t count, Lane<D> filler = 0) {
  if (HWY_LIKELY(kLanes<D> == 1 || count >= kLanes<D>)) return hn::LoadU(d, from);
  if constexpr (kHasMasks<D>) {
    const auto wanted = hn::FirstN(d, count);
    return hn::IfThenElse(wanted, hn::MaskedLoad(wanted, d, from), hn::Set(d, filler));
  }
  Lane<D> lanes[kLanes<D>];
  hn::StoreU(hn::Set(d, filler), d, lanes);
  std::memcpy(lanes, from, static_cast<size_t>(count) % kLanes<D> * sizeof(Lane<D>));
  return hn::LoadU(d, lanes);
}

template <class D>
HWY_INLINE void store_some(hn::Vec<D> value, D d, Lane<D>* to, int64_t count) {
  if (HWY_LIKELY(kLanes<D> == 1 || count >= kLanes<D>)) return hn::StoreU(value, d, to);
  if constexpr (kHasMasks<D>) return hn::BlendedStore(value, hn::FirstN(d, count), d, to);
  Lane<D> lanes[kLanes<D>];
  hn::StoreU(value, d, lanes);
  std::memcpy(to, lanes, static_cast<size_t>(count) % kLanes<D> * sizeof(Lane<D>));
}

// Where the vector at `start` begins if it must end within `count`, which is at least one vector. The last vector then
// overlaps the one before, which suits a kernel that doesn't read what it writes.
template <class D>
HWY_INLINE int64_t kept_inside(D /*d*/, int64_t start, int64_t count) {
  return HWY_MIN(start, count - kLanes<D>);
}

// Instruction sets disagree about the minimum of a number and NaN. These keep a NaN in `x`, as PyTorch does.
template <class V>
HWY_INLINE V at_least(V x, V lower) {
#if (HWY_ARCH_X86 || HWY_ARCH_WASM) && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  return hn::Max(lower, x);
#else
  return hn::IfThenElse(hn::Lt(x, lower), lower, x);
#endif
}

template <class V>
HWY_INLINE V at_most(V x, V upper) {
#if (HWY_ARCH_X86 || HWY_ARCH_WASM) && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  return hn::Min(upper, x);
#else
  return hn::IfThenElse(hn::Gt(x, upper), upper, x);
#endif
}

// Of a layer's result, between bounds that are not NaN.
template <class V>
HWY_INLINE V held_between(V x, V lower, V upper) {
#if HWY_ARCH_ARM_A64
  // These keep a NaN too, in half the instructions. They only order the two zeros.
  if constexpr (std::is_same_v<V, FloatVector>) return V(vminq_f32(vmaxq_f32(x.raw, lower.raw), upper.raw));
#endif
  return at_most(at_least(x, lower), upper);
}

template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), at_least(a, b), b);
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), at_most(a, b), b);
}

template <Reduction kReduction, class V>
HWY_INLINE V combine(V a, V b) {
  if constexpr (kReduction == Reduction::Sum) return hn::Add(a, b);
  if constexpr (kReduction == Reduction::Product) return hn::Mul(a, b);
  if constexpr (kReduction == Reduction::Max) return maximum(a, b);
  if constexpr (kReduction == Reduction::Min) return minimum(a, b);
}

template <Reduction kReduction, class D>
HWY_INLINE Lane<D> combine_lanes(D /*d*/, hn::Vec<D> vector) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kLanes<D> != 1) {
    const hn::Half<D> half;
    return combine_lanes<kReduction>(half,
                                     combine<kReduction>(hn::LowerHalf(half, vector), hn::UpperHalf(half, vector)));
  }
#endif
  return hn::GetLane(vector);
}

// Correctly rounded. On 32-bit NEON, Highway's Div only refines an estimate.
template <class V>
HWY_INLINE V quotient(V a, V b) {
#if HWY_ARCH_ARM_V7 && HWY_TARGET != HWY_SCALAR
  return V(a.raw / b.raw);
#else
  return hn::Div(a, b);
#endif
}

// Highway's Exp, extended to overflow and NaN.
template <class D>
HWY_INLINE hn::Vec<D> exponential(D d, hn::Vec<D> x) {
  constexpr bool kIsFloat = sizeof(Lane<D>) == 4;
  const auto is_number = hn::Eq(x, x);
  const auto bounded = at_most(at_least(x, hn::Set(d, kIsFloat ? -105 : -1001)), hn::Set(d, kIsFloat ? 89 : 710));
  return hn::IfThenElse(is_number, hn::Exp(d, hn::IfThenElseZero(is_number, bounded)), x);
}

// Adding this to a float32 rounds it, and leaves it in the lowest bits with the bias of an exponent.
constexpr float kRounder = 0x1.8p23F + 127;

// 2^n, from n + kRounder. It is 0 for -127, and infinity for 128.
template <class D>
HWY_INLINE hn::Vec<D> power_of_two(D d, hn::Vec<D> rounded) {
  return hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded)));
}

// The coefficients start with the highest power's.
template <class D, class... Rest>
HWY_INLINE hn::Vec<D> polynomial(D d, hn::Vec<D> x, float highest, Rest... rest) {
  auto y = hn::Set(d, highest);
  ((y = hn::MulAdd(y, x, hn::Set(d, rest))), ...);
  return y;
}

// For a term of a sum, in half the steps of `exponential` and as exactly, except that it may give 0 below 1.2e-38 and
// infinity above 2.4e38.
template <class D, bool kMayBePositive = true>
HWY_INLINE hn::Vec<D> quick_exponential(D d, hn::Vec<D> x) {
  if constexpr (sizeof(Lane<D>) != 4) {
    return exponential(d, x);
  } else {
    x = at_least(x, hn::Set(d, -88));
    if constexpr (kMayBePositive) x = at_most(x, hn::Set(d, 88.75F));
    const auto rounded = hn::MulAdd(x, hn::Set(d, 1.44269504F), hn::Set(d, kRounder));
    const auto n = hn::Sub(rounded, hn::Set(d, kRounder));
    // The logarithm of 2, in two parts of which the first multiplies exactly.
    const auto rest = hn::MulAdd(n, hn::Set(d, 2.12194440e-4F), hn::MulAdd(n, hn::Set(d, -0.693359375F), x));
    const auto near_one =
        polynomial(d, rest, 8.29031475e-3F, 4.18979299e-2F, 0.166676362F, 0.499991495F, 0.999999707F, 1.0F);
    return hn::Mul(near_one, power_of_two(d, rounded));
  }
}

template <class D>
HWY_INLINE hn::Vec<D> sigmoid(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1);
  return hn::Div(one, hn::Add(one, quick_exponential(d, hn::Neg(x))));
}

template <class D>
HWY_INLINE hn::Vec<D> hyperbolic_tangent(D d, hn::Vec<D> x) {
  const auto is_number = hn::Eq(x, x);
  return hn::IfThenElse(is_number, hn::Tanh(d, hn::IfThenElseZero(is_number, x)), x);
}

// `sum` already has the bias. `at` is its distance from the start of the results.
template <class D>
HWY_INLINE hn::Vec<D> finished(D d, hn::Vec<D> sum, const Finish<Lane<D>>& finish, int64_t at) {
  if (finish.residual != nullptr) sum = hn::Add(sum, hn::LoadU(d, finish.residual + at));
  if (finish.clamps) sum = held_between(sum, hn::Set(d, finish.lower), hn::Set(d, finish.upper));
  return sum;
}

template <class D>
HWY_INLINE hn::Vec<D> bias_of(D d, const Finish<Lane<D>>& finish, int64_t channel) {
  return finish.bias != nullptr ? hn::LoadU(d, finish.bias + channel) : hn::Zero(d);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
