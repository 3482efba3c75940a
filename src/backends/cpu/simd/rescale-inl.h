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

void copy_bytes(const uint8_t* from, int64_t count, uint8_t flip, bool widens, void* to) {
  const hn::ScalableTag<uint16_t> wide;
  const hn::Rebind<uint8_t, decltype(wide)> half;
  const hn::ScalableTag<uint8_t> d;
  for (int64_t i = 0; widens && i < count; i += kLanes<decltype(wide)>) {
    const auto bytes = hn::Xor(load_some(half, from + i, count - i), hn::Set(half, flip));
    store_some(hn::PromoteTo(wide, bytes), wide, static_cast<uint16_t*>(to) + i, count - i);
  }
  for (int64_t i = 0; !widens && i < count; i += kLanes<decltype(d)>)
    store_some(hn::Xor(load_some(d, from + i, count - i), hn::Set(d, flip)), d, static_cast<uint8_t*>(to) + i,
               count - i);
}

template <class D>
void largest_bytes_by(const RowGrid<uint8_t>& grid, uint8_t flip, uint8_t* out) {
  const D d;
  if constexpr (kLanes<D> != 1) {
    if (grid.width < kLanes<D>)
      return largest_bytes_by<hn::CappedTag<uint8_t, (kLanes<D> > 16 ? 16 : 1)>>(grid, flip, out);
  }
  for (int64_t start = 0; start < grid.width; start += kLanes<D>) {
    const int64_t column = kept_inside(d, start, grid.width);
    auto largest = hn::Zero(d);
    for (int64_t outer = 0; outer < grid.outer_count; ++outer) {
      const uint8_t* row = grid.start + outer * grid.outer_stride + column;
      for (int64_t inner = 0; inner < grid.inner_count; ++inner)
        largest = hn::Max(largest, hn::Xor(hn::LoadU(d, row + inner * grid.inner_stride), hn::Set(d, flip)));
    }
    hn::StoreU(hn::Xor(largest, hn::Set(d, flip)), d, out + column);
  }
}

template <class T>
HWY_INLINE FloatVector real_values(const void* elements, int64_t at, int64_t left, const Requantizing::Source& how) {
  const Floats d;
  if constexpr (std::is_same_v<T, float>) {
    return hn::Mul(hn::Sub(load_some(d, static_cast<const float*>(elements) + at, left), splat(how.zero_point)),
                   splat(how.scale));
  } else {
    const hn::Rebind<uint8_t, Floats> narrow;
    const auto bytes =
        hn::Xor(load_some(narrow, static_cast<const uint8_t*>(elements) + at, left), hn::Set(narrow, how.flip));
    return hn::Mul(hn::Sub(hn::ConvertTo(d, hn::PromoteTo(hn::RebindToSigned<Floats>(), bytes)), splat(how.zero_point)),
                   splat(how.scale));
  }
}

// As separate operators would round it, not as one multiply-add.
HWY_INLINE FloatVector unfused(FloatVector x) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR
  asm("" : "+v"(x.raw));
#elif HWY_ARCH_ARM_A64 || (HWY_ARCH_ARM_V7 && HWY_TARGET != HWY_SCALAR)
  asm("" : "+w"(x.raw));
#elif !HWY_ARCH_WASM  // It fuses only what asks for it.
  asm("" : "+m"(x.raw));
#endif
  return x;
}

template <class T, bool kAdds>
void requantize_from(const Requantizing& shared, const void* a, const void* b, uint8_t* out, int64_t count) {
  const hn::RebindToSigned<Floats> integers;
  const Requantizing how = shared;  // A copy, which the stores can't change.
  const auto step = [&](int64_t i, int64_t left) HWY_ATTR {
    FloatVector x = real_values<T>(a, i, left, how.sources[0]);
    if constexpr (kAdds) x = hn::Add(unfused(x), unfused(real_values<uint8_t>(b, i, left, how.sources[1])));
    const auto held = at_most(at_least(hn::Mul(x, splat(how.factor)), splat(how.lower)), splat(how.upper));
    auto whole = hn::Add(hn::BitCast(integers, hn::Add(held, splat(0x1.8p23F))), hn::Set(integers, how.shift));
    if constexpr (std::is_same_v<T, float>) whole = hn::IfThenElseZero(hn::RebindMask(integers, hn::Eq(x, x)), whole);
    store_some(lowest_bytes(whole), hn::Rebind<uint8_t, Floats>(), out + i, left);
  };
  int64_t i = 0;
  for (; i + kLanes<Floats> <= count; i += kLanes<Floats>) step(i, kLanes<Floats>);
  if (i < count) step(i, count - i);
}

void requantize(const Requantizing& how, const void* a, const void* b, uint8_t* out, int64_t count) {
  if constexpr (is_selected("bytes")) {
    (how.is_float   ? requantize_from<float, false>
     : b != nullptr ? requantize_from<uint8_t, true>
                    : requantize_from<uint8_t, false>)(how, a, b, out, count);
  }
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
      const auto held = held_between(y[v], lower, upper);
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
