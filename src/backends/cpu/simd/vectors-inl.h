// What the other kernels share. Like them, it is included by targets.cpp alone, once for each target.

#define PENLIGHT_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
using Lane = hn::TFromD<D>;
template <class D>
constexpr int64_t kLanes = hn::MaxLanes(D());

// Loads and stores `count` lanes through the stack, so that a row's end gets the same arithmetic as its middle.
template <class D>
HWY_INLINE hn::Vec<D> load_some(D d, const Lane<D>* from, int64_t count, Lane<D> filler = 0) {
  if (HWY_LIKELY(kLanes<D> == 1 || count >= kLanes<D>)) return hn::LoadU(d, from);
  Lane<D> lanes[kLanes<D>];
  hn::StoreU(hn::Set(d, filler), d, lanes);
  std::memcpy(lanes, from, static_cast<size_t>(count) % kLanes<D> * sizeof(Lane<D>));
  return hn::LoadU(d, lanes);
}

template <class D>
HWY_INLINE void store_some(hn::Vec<D> value, D d, Lane<D>* to, int64_t count) {
  if (HWY_LIKELY(kLanes<D> == 1 || count >= kLanes<D>)) return hn::StoreU(value, d, to);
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
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  return hn::Max(lower, x);
#else
  return hn::IfThenElse(hn::Lt(x, lower), lower, x);
#endif
}

template <class V>
HWY_INLINE V at_most(V x, V upper) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  return hn::Min(upper, x);
#else
  return hn::IfThenElse(hn::Gt(x, upper), upper, x);
#endif
}

template <class V>
HWY_INLINE V maximum(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), at_least(a, b), b);
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  return hn::IfThenElse(hn::Eq(b, b), at_most(a, b), b);
}

// Highway's Exp, extended to overflow and NaN.
template <class D>
HWY_INLINE hn::Vec<D> exponential(D d, hn::Vec<D> x) {
  constexpr bool kIsFloat = sizeof(Lane<D>) == 4;
  const auto is_number = hn::Eq(x, x);
  const auto bounded = at_most(at_least(x, hn::Set(d, kIsFloat ? -105 : -1001)), hn::Set(d, kIsFloat ? 89 : 710));
  return hn::IfThenElse(is_number, hn::Exp(d, hn::IfThenElseZero(is_number, bounded)), x);
}

template <class D>
HWY_INLINE hn::Vec<D> sigmoid(D d, hn::Vec<D> x) {
  const auto one = hn::Set(d, 1);
  return hn::Div(one, hn::Add(one, exponential(d, hn::Neg(x))));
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
  if (finish.clamps) sum = at_most(at_least(sum, hn::Set(d, finish.lower)), hn::Set(d, finish.upper));
  return sum;
}

template <class D>
HWY_INLINE hn::Vec<D> bias_of(D d, const Finish<Lane<D>>& finish, int64_t channel) {
  return finish.bias != nullptr ? hn::LoadU(d, finish.bias + channel) : hn::Zero(d);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
