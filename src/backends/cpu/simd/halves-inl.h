// Between float32 and the two 16-bit floats, with the results of core/half.h. Highway's own conversions differ from
// release to release, and some lose infinity.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

using Halves = hn::Rebind<uint16_t, Floats>;
using HalfVector = hn::Vec<Halves>;
using Words = hn::RebindToSigned<Floats>;
using WordVector = hn::Vec<Words>;

HWY_INLINE WordVector words(int32_t value) { return hn::Set(Words(), value); }

HWY_INLINE FloatVector from_bfloat16(HalfVector bits) {
  return hn::BitCast(Floats(), hn::ShiftLeft<16>(hn::PromoteTo(Words(), bits)));
}

HWY_INLINE HalfVector to_bfloat16(FloatVector x) {
  const hn::RebindToUnsigned<Floats> u;
  const auto wide = hn::BitCast(u, x);
  const auto odd = hn::And(hn::ShiftRight<16>(wide), hn::Set(u, 1));
  const auto rounded = hn::BitCast(Words(), hn::ShiftRight<16>(hn::Add(hn::Add(wide, hn::Set(u, 0x7fff)), odd)));
  const auto is_nan = hn::Gt(hn::And(hn::BitCast(Words(), x), words(0x7fffffff)), words(0x7f800000));
  return hn::DemoteTo(Halves(), hn::IfThenElse(is_nan, words(0x7fc0), rounded));
}

HWY_INLINE FloatVector from_float16(HalfVector bits) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_cvtph_ps(0xffff, bits.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_cvtph_ps(bits.raw)};
#elif HWY_ARCH_ARM_A64
  return FloatVector(vcvt_f32_f16(vreinterpret_f16_u16(bits.raw)));
#else
  const WordVector half = hn::PromoteTo(Words(), bits);
  const WordVector magnitude = hn::And(half, words(0x7fff));
  WordVector wide = hn::Add(hn::ShiftLeft<13>(magnitude), words((127 - 15) << 23));
  wide = hn::IfThenElse(hn::Gt(magnitude, words(0x7bff)), hn::Or(wide, words(0x7f800000)), wide);
  const FloatVector subnormal = hn::Mul(hn::ConvertTo(Floats(), magnitude), splat(0x1p-24F));
  wide = hn::IfThenElse(hn::Lt(magnitude, words(0x400)), hn::BitCast(Words(), subnormal), wide);
  return hn::BitCast(Floats(), hn::Or(wide, hn::ShiftLeft<16>(hn::Xor(half, magnitude))));
#endif
}

HWY_INLINE HalfVector to_float16(FloatVector x) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_cvtps_ph(0xffff, x.raw, _MM_FROUND_TO_NEAREST_INT)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_cvtps_ph(x.raw, _MM_FROUND_TO_NEAREST_INT)};
#elif HWY_ARCH_ARM_A64
  return HalfVector(vreinterpret_u16_f16(vcvt_f16_f32(x.raw)));
#else
  const WordVector wide = hn::BitCast(Words(), x);
  const WordVector magnitude = hn::And(wide, words(0x7fffffff));
  const WordVector odd = hn::And(hn::ShiftRight<13>(magnitude), words(1));
  WordVector narrow = hn::ShiftRight<13>(hn::Add(hn::Sub(magnitude, words(((127 - 15) << 23) - 0xfff)), odd));
  // Floats next to 0.5 lie 2^-24 apart, as subnormal halves do, so the addition does the rounding.
  const WordVector subnormal =
      hn::Sub(hn::BitCast(Words(), hn::Add(hn::BitCast(Floats(), magnitude), splat(0.5F))), words(0x3f000000));
  narrow = hn::IfThenElse(hn::Lt(magnitude, words(0x38800000)), subnormal, narrow);
  narrow = hn::IfThenElse(hn::Gt(magnitude, words(0x477fefff)), words(0x7c00), narrow);
  narrow = hn::IfThenElse(hn::Gt(magnitude, words(0x7f800000)), words(0x7e00), narrow);
  return hn::DemoteTo(Halves(), hn::Or(narrow, hn::And(hn::ShiftRight<16>(wide), words(0x8000))));
#endif
}

template <FloatVector (*kWiden)(HalfVector)>
void widen_halves(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const auto* from = static_cast<const uint16_t*>(a);
  auto* to = static_cast<float*>(out);
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + kLanes<Floats> <= count; i += kLanes<Floats>)
    hn::StoreU(kWiden(hn::LoadU(Halves(), from + i)), Floats(), to + i);
  if (i < count) store_some(kWiden(load_some(Halves(), from + i, count - i)), Floats(), to + i, count - i);
}

template <HalfVector (*kNarrow)(FloatVector)>
void narrow_halves(const void* a, const void* /*b*/, const void* /*c*/, void* out, int64_t count) {
  const auto* from = static_cast<const float*>(a);
  auto* to = static_cast<uint16_t*>(out);
  int64_t i = 0;
#pragma GCC unroll 4
  for (; i + kLanes<Floats> <= count; i += kLanes<Floats>)
    hn::StoreU(kNarrow(hn::LoadU(Floats(), from + i)), Halves(), to + i);
  if (i < count) store_some(kNarrow(load_some(Floats(), from + i, count - i)), Halves(), to + i, count - i);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
