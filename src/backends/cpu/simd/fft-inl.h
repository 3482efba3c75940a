// One pass of an FFT. The vectors run along a pass's runs, so all lanes share one twiddle factor.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

template <class D>
struct ComplexVector {
  hn::Vec<D> real;
  hn::Vec<D> imag;
};

template <class D>
HWY_INLINE ComplexVector<D> plus(ComplexVector<D> a, ComplexVector<D> b) {
  return {hn::Add(a.real, b.real), hn::Add(a.imag, b.imag)};
}

template <class D>
HWY_INLINE ComplexVector<D> minus(ComplexVector<D> a, ComplexVector<D> b) {
  return {hn::Sub(a.real, b.real), hn::Sub(a.imag, b.imag)};
}

template <class D>
HWY_INLINE ComplexVector<D> times_root(ComplexVector<D> x, const FftPass<Lane<D>>& pass, int64_t k) {
  const auto cosine = hn::Set(D(), pass.cosines[k * pass.root_step]);
  const auto sine = hn::Set(D(), pass.sines[k * pass.root_step]);
  return {hn::NegMulAdd(x.imag, sine, hn::Mul(x.real, cosine)), hn::MulAdd(x.real, sine, hn::Mul(x.imag, cosine))};
}

template <class D>
HWY_INLINE ComplexVector<D> load_input(const FftPass<Lane<D>>& pass, int64_t block, int64_t j, int64_t i) {
  const int64_t at = (block + j * pass.blocks) * pass.run + i;
  return {hn::LoadU(D(), pass.in_real + at), hn::LoadU(D(), pass.in_imag + at)};
}

template <class D>
HWY_INLINE void store_output(ComplexVector<D> y, const FftPass<Lane<D>>& pass, int64_t block, int64_t j, int64_t i) {
  if (j != 0 && block != 0) y = times_root(y, pass, block * j);
  const int64_t at = (block * pass.radix + j) * pass.run + i;
  hn::StoreU(y.real, D(), pass.out_real + at);
  hn::StoreU(y.imag, D(), pass.out_imag + at);
}

template <class D>
HWY_INLINE void butterfly(const FftPass<Lane<D>>& pass, int64_t block, int64_t i) {
  const auto x0 = load_input<D>(pass, block, 0, i);
  const auto x1 = load_input<D>(pass, block, 1, i);
  if (pass.radix == 2) {
    store_output(plus(x0, x1), pass, block, 0, i);
    store_output(minus(x0, x1), pass, block, 1, i);
  } else if (pass.radix == 4) {
    const auto x2 = load_input<D>(pass, block, 2, i);
    const auto x3 = load_input<D>(pass, block, 3, i);
    const ComplexVector<D> turned{hn::Sub(x1.imag, x3.imag), hn::Sub(x3.real, x1.real)};  // -i (x1 - x3)
    store_output(plus(plus(x0, x2), plus(x1, x3)), pass, block, 0, i);
    store_output(plus(minus(x0, x2), turned), pass, block, 1, i);
    store_output(minus(plus(x0, x2), plus(x1, x3)), pass, block, 2, i);
    store_output(minus(minus(x0, x2), turned), pass, block, 3, i);
  } else {
    for (int64_t j = 0; j < pass.radix; ++j) {
      auto y = x0;
      for (int64_t k = 1, power = j; k < pass.radix; ++k) {
        y = plus(y, times_root(load_input<D>(pass, block, k, i), pass, power * pass.blocks));
        power += power + j < pass.radix ? j : j - pass.radix;
      }
      store_output(y, pass, block, j, i);
    }
  }
}

template <class D>
void fft_pass(const FftPass<Lane<D>>& shared_pass) {
  if constexpr (kLanes < D >> 1) {
    if (shared_pass.run < kLanes<D>) return fft_pass<hn::CappedTag<Lane<D>, 1>>(shared_pass);
  }
  const FftPass<Lane<D>> pass = shared_pass;  // A copy, which the stores can't change.
  for (int64_t block = 0; block < pass.blocks; ++block) {
    for (int64_t i = 0; i < pass.run; i += kLanes<D>) butterfly<D>(pass, block, kept_inside(D(), i, pass.run));
  }
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
