// From floats to the blocks of blocks.h.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE bool block_has(const float* x, float value) {
  auto found = hn::Eq(hn::LoadU(Floats(), x), splat(value));
  for (int64_t i = kLanes<Floats>; i < kBlockLength; i += kLanes<Floats>)
    found = hn::Or(found, hn::Eq(hn::LoadU(Floats(), x + i), splat(value)));
  return !hn::AllFalse(Floats(), found);
}

// As integers, a NaN is larger than any number.
HWY_INLINE float largest_magnitude(const float* x) {
  WordVector largest = words(0);
  for (int64_t i = 0; i < kBlockLength; i += kLanes<Floats>)
    largest = hn::Max(largest, hn::And(hn::BitCast(Words(), hn::LoadU(Floats(), x + i)), words(0x7fffffff)));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Words(), largest)));
}

// Adding 1.5 * 2^23 rounds a float, and leaves the integer in its lowest bits.
HWY_INLINE WordVector nearest_levels(FloatVector x, float inverse_scale, float least, float most) {
  const FloatVector held = at_most(at_least(hn::Mul(x, splat(inverse_scale)), splat(least)), splat(most));
  const WordVector bits = hn::BitCast(Words(), hn::Add(held, splat(0x1.8p23F)));
  return hn::Sub(hn::And(bits, words(0x7fffff)), words(0x400000));
}

HWY_INLINE void store_bytes(WordVector levels, void* to) {
  hn::StoreU(lowest_bytes(levels), hn::Rebind<uint8_t, Floats>(), static_cast<uint8_t*>(to));
}

void round_blocks(const float* x, int64_t count, const RowScale* of_row, InputBlock* out) {
  const float zero_point = of_row != nullptr ? of_row->zero_point : 0;
  const WordVector shift = words(zero_point == zero_point ? static_cast<int32_t>(zero_point) : 0);
  // The scales come first, so that no block waits for its divisions.
  for (int64_t i = 0; i < count; ++i)
    out[i].scale = of_row != nullptr ? of_row->scale : largest_magnitude(x + i * kBlockLength) / 127;
  for (InputBlock* block = out; block < out + count; ++block, x += kBlockLength) {
    float scale = block->scale;
    if (of_row == nullptr && scale < Quantized::kLeastBlockScale) scale = Quantized::kLeastBlockScale;
    const float inverse = of_row != nullptr ? of_row->inverse : 1 / scale;
    WordVector total = words(0);
    for (int64_t i = 0; i < kBlockLength / 2; i += kLanes<Floats>) {
      FloatVector halves[2];
      hn::LoadInterleaved2(Floats(), x + 2 * i, halves[0], halves[1]);
      PENLIGHT_UNROLL for (int64_t half = 0; half < 2; ++half) {
        const WordVector levels =
            hn::Add(nearest_levels(halves[half], inverse, -128 - zero_point, 127 - zero_point), shift);
        store_bytes(levels, &block->codes[half * kBlockLength / 2 + i]);
        total = hn::Add(total, levels);
      }
    }
    // The codes of a block that is not finite mean nothing, and its scale makes the result NaN.
    const auto sum = static_cast<int16_t>(hn::GetLane(hn::SumOfLanes(Words(), total)));
    block->scale = scale + 0 * scale;
    block->for_nibbles = -8 * sum;
    block->for_bytes = -128 * sum;
  }
}

// With 4 bits, the weight of the largest magnitude becomes -8, whatever its sign.
void quantize_blocks(const float* weights, int64_t count, int64_t bits, uint8_t* codes, uint16_t* scales) {
  const float center = bits == 4 ? 8 : 128;
  const WordVector shift = words(bits == 4 ? 8 : 128);
  for (int64_t block = 0; block < count; ++block, weights += kBlockLength, codes += 4 * bits) {
    const float largest = largest_magnitude(weights);
    const bool is_positive = bits == 4 && block_has(weights, largest);
    const BFloat16 scale = BFloat16::from(largest / (bits == 8 ? 127.0F : is_positive ? -8.0F : 8.0F) + 0 * largest);
    scales[block] = std::bit_cast<uint16_t>(scale);
    const float inverse = largest >= Quantized::kLeastBlockScale ? 1 / scale.widened() : 0;
    for (int64_t i = 0; i < kBlockLength / 2; i += kLanes<Floats>) {
      FloatVector halves[2];
      hn::LoadInterleaved2(Floats(), weights + 2 * i, halves[0], halves[1]);
      const WordVector even = hn::Add(nearest_levels(halves[0], inverse, -center, center - 1), shift);
      const WordVector odd = hn::Add(nearest_levels(halves[1], inverse, -center, center - 1), shift);
      store_bytes(bits == 4 ? hn::Or(even, hn::ShiftLeft<4>(odd)) : even, codes + i);
      if (bits == 8) store_bytes(odd, codes + kBlockLength / 2 + i);
    }
  }
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
