// The kernels on rows that transformers have around their products.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

void rms_norm(const float* row, const float* weights, int64_t count, float epsilon, bool adds_in_order, float* out) {
  const Floats d;
  const auto squares_at = [&](int64_t i, int64_t left) HWY_ATTR {
    const FloatVector x = load_some(d, row + i, left);
    return hn::Mul(x, x);
  };
  float squares = 0;
  if (adds_in_order) {
    for (int64_t i = 0; i < count; i += kLanes<Floats>) store_some(squares_at(i, count - i), d, out + i, count - i);
    for (int64_t i = 0; i < count; ++i) squares += out[i];
  } else {
    squares = sum_of<Floats>(count, squares_at);
  }
  const double mean = squares / static_cast<float>(count) + epsilon;
  const FloatVector factor = splat(static_cast<float>(1 / std::sqrt(mean)));
  for (int64_t i = 0; i < count; i += kLanes<Floats>) {
    const FloatVector y = hn::Mul(load_some(d, row + i, count - i), factor);
    store_some(weights != nullptr ? hn::Mul(y, load_some(d, weights + i, count - i)) : y, d, out + i, count - i);
  }
}

void rotate_halves(const float* x, const float* cosines, const float* sines, int64_t pairs, float* out) {
  const Floats d;
  for (int64_t i = 0; i < pairs; i += kLanes<Floats>) {
    const int64_t left = pairs - i;
    const auto at = [&](const float* row, int64_t half) HWY_ATTR { return load_some(d, row + half * pairs + i, left); };
    store_some(hn::NegMulAdd(at(x, 1), at(sines, 0), hn::Mul(at(x, 0), at(cosines, 0))), d, out + i, left);
    store_some(hn::MulAdd(at(x, 0), at(sines, 1), hn::Mul(at(x, 1), at(cosines, 1))), d, out + pairs + i, left);
  }
}

void rotate_neighbours(const float* x, const float* cosines, const float* sines, int64_t pairs, float* out) {
  const Floats d;
  int64_t i = 0;
  for (; i + kLanes<Floats> <= pairs; i += kLanes<Floats>) {
    FloatVector real;
    FloatVector imaginary;
    hn::LoadInterleaved2(d, x + 2 * i, real, imaginary);
    const FloatVector cosine = hn::LoadU(d, cosines + i);
    const FloatVector sine = hn::LoadU(d, sines + i);
    hn::StoreInterleaved2(hn::NegMulAdd(imaginary, sine, hn::Mul(real, cosine)),
                          hn::MulAdd(real, sine, hn::Mul(imaginary, cosine)), d, out + 2 * i);
  }
  for (; i < pairs; ++i) {
    out[2 * i] = x[2 * i] * cosines[i] - x[2 * i + 1] * sines[i];
    out[2 * i + 1] = x[2 * i] * sines[i] + x[2 * i + 1] * cosines[i];
  }
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
