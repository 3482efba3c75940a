// Elementwise loops on int32, which narrower integers are computed as too, and on flags.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

using Integers = hn::RebindToSigned<Floats>;
using IntegerVector = hn::Vec<Integers>;

// These wrap around as the same operations on int64 do once their results are narrowed.
template <ElementOp kOp>
HWY_INLINE IntegerVector apply_to_integers(IntegerVector a, IntegerVector b) {
  using Op = ElementOp;
  const Integers d;
  const hn::RebindToUnsigned<Integers> u;
  const auto one = hn::Set(d, 1);
  if constexpr (kOp == Op::Add) return hn::BitCast(d, hn::Add(hn::BitCast(u, a), hn::BitCast(u, b)));
  if constexpr (kOp == Op::Sub) return hn::BitCast(d, hn::Sub(hn::BitCast(u, a), hn::BitCast(u, b)));
  if constexpr (kOp == Op::Mul) return hn::BitCast(d, hn::Mul(hn::BitCast(u, a), hn::BitCast(u, b)));
  if constexpr (kOp == Op::Max) return hn::Max(a, b);
  if constexpr (kOp == Op::Min) return hn::Min(a, b);
  if constexpr (kOp == Op::And) return hn::And(a, b);
  if constexpr (kOp == Op::Or) return hn::Or(a, b);
  if constexpr (kOp == Op::Xor) return hn::Xor(a, b);
  if constexpr (kOp == Op::ShiftLeft || kOp == Op::ShiftRight) {
    const auto bits = hn::Min(hn::BitCast(u, b), hn::Set(u, 31));
    if constexpr (kOp == Op::ShiftRight) return hn::Shr(a, hn::BitCast(d, bits));
    return hn::IfThenElseZero(hn::Eq(hn::BitCast(d, bits), b), hn::BitCast(d, hn::Shl(hn::BitCast(u, a), bits)));
  }
  if constexpr (kOp == Op::Equal) return hn::IfThenElseZero(hn::Eq(a, b), one);
  if constexpr (kOp == Op::NotEqual) return hn::IfThenZeroElse(hn::Eq(a, b), one);
  if constexpr (kOp == Op::Less) return hn::IfThenElseZero(hn::Lt(a, b), one);
  if constexpr (kOp == Op::LessEqual) return hn::IfThenZeroElse(hn::Lt(b, a), one);
}

template <ElementOp kOp>
struct IntegerLoop {
  static void run(const void* a, const void* b, const void* /*c*/, void* out, int64_t count) {
    const Integers d;
    for (int64_t i = 0; i < count; i += kLanes<Integers>) {
      const IntegerVector y = apply_to_integers<kOp>(load_some(d, static_cast<const int32_t*>(a) + i, count - i),
                                                     load_some(d, static_cast<const int32_t*>(b) + i, count - i));
      if constexpr (is_comparison(kOp)) {
        store_some(lowest_bytes(y), hn::Rebind<uint8_t, Integers>(), static_cast<uint8_t*>(out) + i, count - i);
      } else {
        store_some(y, d, static_cast<int32_t*>(out) + i, count - i);
      }
    }
  }
};

// Any byte but 0 is true.
template <ElementOp kOp>
struct FlagLoop {
  static void run(const void* a, const void* b, const void* /*c*/, void* out, int64_t count) {
    using Bytes = hn::ScalableTag<uint8_t>;
    const Bytes d;
    for (int64_t i = 0; i < count; i += kLanes<Bytes>) {
      const auto x = hn::Min(load_some(d, static_cast<const uint8_t*>(a) + i, count - i), hn::Set(d, 1));
      const auto y = hn::Min(load_some(d, static_cast<const uint8_t*>(b) + i, count - i), hn::Set(d, 1));
      const auto flags = kOp == ElementOp::And ? hn::And(x, y) : kOp == ElementOp::Or ? hn::Or(x, y) : hn::Xor(x, y);
      store_some(flags, d, static_cast<uint8_t*>(out) + i, count - i);
    }
  }
};

ElementLoop integer_loop(ElementOp op, DType dtype) {
  using Op = ElementOp;
  if constexpr (kIsSelectiveBuild || kLanes<Floats> == 1) {
    return nullptr;
  } else {
    if (dtype == DType::Bool) return loop_among<FlagLoop, Op::And, Op::Or, Op::Xor>(op);
    return loop_among<IntegerLoop, Op::Add, Op::Sub, Op::Mul, Op::Max, Op::Min, Op::And, Op::Or, Op::Xor, Op::ShiftLeft,
                      Op::ShiftRight, Op::Equal, Op::NotEqual, Op::Less, Op::LessEqual>(op);
  }
}

template <class Narrow, class Wide, bool kIsFlag = false>
void widen_integers(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const Integers d;
  for (int64_t i = 0; i < count; i += kLanes<Integers>) {
    IntegerVector x;
    const auto given = load_some(hn::Rebind<Narrow, Integers>(), static_cast<const Narrow*>(a) + i, count - i);
    if constexpr (sizeof(Narrow) == 4) {
      x = given;
    } else {
      x = hn::PromoteTo(d, given);
    }
    if constexpr (kIsFlag) x = hn::Min(x, hn::Set(d, 1));
    if constexpr (std::is_same_v<Wide, float>) {
      store_some(hn::ConvertTo(Floats(), x), Floats(), static_cast<float*>(out) + i, count - i);
    } else {
      store_some(x, d, static_cast<int32_t*>(out) + i, count - i);
    }
  }
}

template <class Narrow, bool kIsFlag = false>
void narrow_integers(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const Integers d;
  const hn::Rebind<Narrow, Integers> narrow;
  for (int64_t i = 0; i < count; i += kLanes<Integers>) {
    IntegerVector x = load_some(d, static_cast<const int32_t*>(a) + i, count - i);
    if constexpr (kIsFlag) x = hn::IfThenZeroElse(hn::Eq(x, hn::Zero(d)), hn::Set(d, 1));
    store_some(hn::TruncateTo(narrow, hn::BitCast(hn::RebindToUnsigned<Integers>(), x)), narrow,
               static_cast<Narrow*>(out) + i, count - i);
  }
}

ElementLoop any_cast_loop(DType from, DType to) {
  if constexpr (!kIsSelectiveBuild && kLanes < Floats >> 1) {
    if (to == DType::Float32 && from == DType::Bool) return widen_integers<uint8_t, float, true>;
    if (to == DType::Float32 && from == DType::Int16) return widen_integers<int16_t, float>;
    if (to == DType::Float32 && from == DType::Int32) return widen_integers<int32_t, float>;
    if (to == DType::Int32 && from == DType::Bool) return widen_integers<uint8_t, int32_t, true>;
    if (to == DType::Int32 && from == DType::UInt8) return widen_integers<uint8_t, int32_t>;
    if (to == DType::Int32 && from == DType::Int8) return widen_integers<int8_t, int32_t>;
    if (to == DType::Int32 && from == DType::Int16) return widen_integers<int16_t, int32_t>;
    if (from == DType::Int32 && to == DType::Bool) return narrow_integers<uint8_t, true>;
    if (from == DType::Int32 && (to == DType::UInt8 || to == DType::Int8)) return narrow_integers<uint8_t>;
    if (from == DType::Int32 && to == DType::Int16) return narrow_integers<uint16_t>;
  }
  return cast_loop(from, to);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
