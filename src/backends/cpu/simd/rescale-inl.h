// The ways into and out of a layer on 8-bit integers.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

void center(const uint8_t* bytes, int64_t count, uint8_t flip, float zero_point, float* out) {
  const Floats d;
  const hn::Rebind<uint8_t, Floats> narrow;
  const auto step = [&](int64_t i, int64_t left) HWY_ATTR {
    const auto flipped = hn::Xor(load_some(narrow, bytes + i, left), hn::Set(narrow, flip));
    const auto wide = hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<Floats>(), flipped));
    store_some(hn::Sub(wide, splat(zero_point)), d, out + i, left);
  };
  int64_t i = 0;
  for (; i + kLanes<Floats> <= count; i += kLanes<Floats>) step(i, kLanes<Floats>);
  if (i < count) step(i, count - i);
}

// One vector of columns, of which `width` exist, in every row.
template <class Sum, bool kNarrows>
HWY_INLINE void rescale_columns(const Sum* sums, const Rescale& how, int64_t column, int64_t width, void* out) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Floats d;
  const hn::RebindToSigned<Floats> integers;
  const hn::Rebind<uint8_t, Floats> bytes;
  const Finish<float>& finish = how.finish;
  const auto scale = how.scale != nullptr ? load_some(d, how.scale + column, width) : splat(1);
  const auto bias = finish.bias != nullptr ? load_some(d, finish.bias + column, width) : splat(0);
  const auto lower = splat(finish.clamps ? finish.lower : -kInfinity);
  const auto upper = splat(finish.clamps ? finish.upper : kInfinity);
  // Adding 1.5 * 2^23 rounds a float, and leaves the integer in its lowest bits.
  const auto rounder = splat(0x1.8p23F);
  for (int64_t row = 0; row < how.rows; ++row) {
    const Sum* from = sums + row * how.sum_stride + column;
    const int64_t at = row * how.out_stride + column;
    FloatVector y;
    if constexpr (std::is_same_v<Sum, float>) {
      y = hn::MulAdd(load_some(d, from, width), scale, bias);
    } else {
      y = hn::MulAdd(hn::ConvertTo(d, hn::LoadU(integers, from)), scale, bias);
    }
    if (finish.residual != nullptr) y = hn::Add(y, load_some(d, finish.residual + at, width));
    y = at_most(at_least(y, lower), upper);
    if constexpr (kNarrows) {
      const auto whole = hn::Add(hn::BitCast(integers, hn::Add(y, rounder)), hn::Set(integers, how.shift));
      const auto low = hn::TruncateTo(bytes, hn::BitCast(hn::RebindToUnsigned<Floats>(), whole));
      const auto held = hn::Min(hn::Max(low, hn::Set(bytes, how.least)), hn::Set(bytes, how.most));
      store_some(held, bytes, static_cast<uint8_t*>(out) + at, width);
    } else {
      store_some(y, d, static_cast<float*>(out) + at, width);
    }
  }
}

template <class Sum, bool kNarrows>
void rescale_block(const Sum* sums, const Rescale& shared, void* out) {
  const Rescale how = shared;  // A copy, which the stores can't change.
  int64_t column = 0;
  for (; column + kLanes<Floats> <= how.columns; column += kLanes<Floats>) {
    rescale_columns<Sum, kNarrows>(sums, how, column, kLanes<Floats>, out);
  }
  if (column < how.columns) rescale_columns<Sum, kNarrows>(sums, how, column, how.columns - column, out);
}

template <class Sum>
void rescale(const Sum* sums, const Rescale& how, void* out) {
  (how.narrows ? rescale_block<Sum, true> : rescale_block<Sum, false>)(sums, how, out);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
