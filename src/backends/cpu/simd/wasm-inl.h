// Highway's multiply-adds for WebAssembly are two instructions. These overloads are relaxed SIMD's one, which is fused
// where the processor can fuse it. They come before Highway's maths, which then uses them too.

#ifdef __wasm_relaxed_simd__
namespace hwy::HWY_NAMESPACE {

// NOLINTBEGIN(readability-identifier-naming): the names are Highway's.
template <size_t N>
HWY_API Vec128<float, N> MulAdd(Vec128<float, N> a, Vec128<float, N> b, Vec128<float, N> sum) {
  return {wasm_f32x4_relaxed_madd(a.raw, b.raw, sum.raw)};
}

template <size_t N>
HWY_API Vec128<float, N> NegMulAdd(Vec128<float, N> a, Vec128<float, N> b, Vec128<float, N> sum) {
  return {wasm_f32x4_relaxed_nmadd(a.raw, b.raw, sum.raw)};
}
// NOLINTEND(readability-identifier-naming)

}  // namespace hwy::HWY_NAMESPACE
#endif
