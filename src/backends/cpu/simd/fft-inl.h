// One pass of an FFT, and the product of spectra. The vectors run along a pass's runs, so all lanes share one twiddle
// factor.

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

using ComplexFloats = ComplexVector<Floats>;
constexpr int64_t kPoint = 2 * kLanes<Floats>;

HWY_INLINE ComplexFloats load_point(const float* point) {
  return {hn::LoadU(Floats(), point), hn::LoadU(Floats(), point + kLanes<Floats>)};
}

HWY_INLINE void store_point(ComplexFloats x, float* point) {
  hn::StoreU(x.real, Floats(), point);
  hn::StoreU(x.imag, Floats(), point + kLanes<Floats>);
}

HWY_INLINE ComplexFloats times(ComplexFloats a, ComplexFloats b) {
  return {hn::NegMulAdd(a.imag, b.imag, hn::Mul(a.real, b.real)), hn::MulAdd(a.real, b.imag, hn::Mul(a.imag, b.real))};
}

HWY_INLINE ComplexFloats inverse_root(const SpectrumProduct& product, int64_t k) {
  return {splat(product.cosines[k]), splat(-product.sines[k])};
}

// In place, from points in bit-reversed order. That takes half the memory of Stockham's method, and so stays in the
// first-level cache.
void inverse_in_place(const SpectrumProduct& product) {
  const int64_t length = product.length;
  int64_t span = 1;
  if (std::countr_zero(static_cast<uint64_t>(length)) % 2 == 1) {
    for (float* at = product.out; at < product.out + length * kPoint; at += 2 * kPoint) {
      const ComplexFloats a = load_point(at);
      const ComplexFloats b = load_point(at + kPoint);
      store_point(plus(a, b), at);
      store_point(minus(a, b), at + kPoint);
    }
    span = 2;
  }
  for (; span < length; span *= 4) {
    const int64_t step = span * kPoint;
    const int64_t root_step = length / (4 * span);
    for (int64_t k = 0; k < span; ++k) {
      const ComplexFloats roots[] = {inverse_root(product, k * root_step), inverse_root(product, 2 * k * root_step),
                                     inverse_root(product, 3 * k * root_step)};
      for (int64_t first = k; first < length; first += 4 * span) {
        float* at = product.out + first * kPoint;
        const ComplexFloats a = load_point(at);
        const ComplexFloats b = times(load_point(at + step), roots[1]);
        const ComplexFloats c = times(load_point(at + 2 * step), roots[0]);
        const ComplexFloats d = times(load_point(at + 3 * step), roots[2]);
        const ComplexFloats turned{hn::Sub(d.imag, c.imag), hn::Sub(c.real, d.real)};  // i (c - d)
        store_point(plus(plus(a, b), plus(c, d)), at);
        store_point(plus(minus(a, b), turned), at + step);
        store_point(minus(plus(a, b), plus(c, d)), at + 2 * step);
        store_point(minus(minus(a, b), turned), at + 3 * step);
      }
    }
  }
}

void convolve_spectra(const SpectrumProduct& shared_product) {
  const SpectrumProduct product = shared_product;
  const float* filter = product.filters;
  const auto top_bit = static_cast<uint64_t>(product.length / 2);
  uint64_t reversed = 0;
  for (int64_t frequency = 0; frequency < product.length; ++frequency) {
    ComplexFloats sum{splat(0), splat(0)};
    for (int64_t at = frequency * product.signal_stride, end = at + product.depth; at < end; ++at, filter += kPoint) {
      sum = plus(sum, times({splat(product.signal_real[at]), splat(product.signal_imag[at])}, load_point(filter)));
    }
    store_point(sum, product.out + reversed * kPoint);
    // The bits that change from one frequency to the next, mirrored.
    reversed ^= 2 * top_bit - (top_bit >> std::countr_one(static_cast<uint64_t>(frequency)));
  }
  inverse_in_place(product);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
