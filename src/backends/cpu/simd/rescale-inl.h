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
  for (; i + 4 * kLanes<Floats> <= count; i += 4 * kLanes<Floats>) {
    PENLIGHT_UNROLL for (int v = 0; v < 4; ++v) step(i + v * kLanes<Floats>, kLanes<Floats>);
  }
  for (; i < count; i += kLanes<Floats>) step(i, count - i);
}

// Some vectors of columns, each with `width` that exist, in every row.
template <class Sum, bool kNarrows, int kVectors>
HWY_INLINE void rescale_columns(const Sum* sums, const Rescale& how, int64_t column, int64_t width, void* out) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr int64_t kStep = kLanes<Floats>;
  const Floats d;
  const hn::RebindToSigned<Floats> integers;
  const Finish<float>& finish = how.finish;
  FloatVector scales[kVectors];
  FloatVector biases[kVectors];
  PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
    scales[v] = how.scale != nullptr ? load_some(d, how.scale + column + v * kStep, width) : splat(1);
    biases[v] = finish.bias != nullptr ? load_some(d, finish.bias + column + v * kStep, width) : splat(0);
  }
  const auto lower = splat(finish.clamps ? finish.lower : -kInfinity);
  const auto upper = splat(finish.clamps ? finish.upper : kInfinity);
  for (int64_t row = 0, at = column; row < how.rows; ++row, at += how.out_stride) {
    const Sum* from = sums + row * how.sum_stride + column;
    FloatVector y[kVectors];
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
      if constexpr (std::is_same_v<Sum, float>) {
        y[v] = hn::MulAdd(load_some(d, from + v * kStep, width), scales[v], biases[v]);
      } else {
        y[v] = hn::MulAdd(hn::ConvertTo(d, hn::LoadU(integers, from + v * kStep)), scales[v], biases[v]);
      }
    }
    if (HWY_UNLIKELY(finish.residual != nullptr)) {
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) y[v] =
          hn::Add(y[v], load_some(d, finish.residual + at + v * kStep, width));
    }
    PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
      const auto held = at_most(at_least(y[v], lower), upper);
      if constexpr (kNarrows) {
        // Adding 1.5 * 2^23 rounds a float, and leaves the integer in its lowest bits.
        const auto whole =
            hn::Add(hn::BitCast(integers, hn::Add(held, splat(0x1.8p23F))), hn::Set(integers, how.shift));
        store_some(lowest_bytes(whole), hn::Rebind<uint8_t, Floats>(), static_cast<uint8_t*>(out) + at + v * kStep,
                   width);
      } else {
        store_some(held, d, static_cast<float*>(out) + at + v * kStep, width);
      }
    }
  }
}

template <class Sum, bool kNarrows>
void rescale_block(const Sum* sums, const Rescale& shared, void* out) {
  constexpr int64_t kStep = kLanes<Floats>;
  const Rescale how = shared;  // A copy, which the stores can't change.
  int64_t column = 0;
  for (; column + 4 * kStep <= how.columns; column += 4 * kStep)
    rescale_columns<Sum, kNarrows, 4>(sums, how, column, kStep, out);
  for (; column + 2 * kStep <= how.columns; column += 2 * kStep)
    rescale_columns<Sum, kNarrows, 2>(sums, how, column, kStep, out);
  for (; column < how.columns; column += kStep)
    rescale_columns<Sum, kNarrows, 1>(sums, how, column, how.columns - column, out);
}

template <class Sum>
void rescale(const Sum* sums, const Rescale& how, void* out) {
  (how.narrows ? rescale_block<Sum, true> : rescale_block<Sum, false>)(sums, how, out);
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
