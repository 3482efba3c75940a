// Convolutions whose channels, or those of a group, would not fill a vector.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

struct Stretch {
  int64_t first;
  int64_t end;
};

// The taps along a row that lie inside the input, for the result's pixel `x`.
template <class T>
HWY_INLINE Stretch taps_of(const DepthwiseRow<T>& row, int64_t x) {
  const Window& window = row.window;
  const int64_t left = x * window.stride - window.pad_before;
  if (left >= 0 && left + (row.kernel_width - 1) * window.dilation < row.input_width) return {0, row.kernel_width};
  return {left < 0 ? ceil_div(-left, window.dilation) : 0,
          HWY_MIN(row.kernel_width, ceil_div(HWY_MAX(row.input_width - left, 0), window.dilation))};
}

// The result's pixels whose windows touch no padding.
template <class T>
HWY_INLINE Stretch inner_pixels(const DepthwiseRow<T>& row) {
  const Window& window = row.window;
  const int64_t first = HWY_MIN(ceil_div(window.pad_before, window.stride), row.out_width);
  const int64_t room = row.input_width + window.pad_before - (row.kernel_width - 1) * window.dilation;
  return {first, HWY_MAX(first, HWY_MIN(ceil_div(HWY_MAX(room, 0), window.stride), row.out_width))};
}

#if HWY_TARGET != HWY_SCALAR

using LaneNumbers = hn::Vec<hn::RebindToSigned<Floats>>;

template <class Number>
HWY_INLINE LaneNumbers numbers_for_lanes(const Number& number_of) {
  HWY_ALIGN int32_t numbers[kLanes<Floats>];
  for (int32_t lane = 0; lane < kLanes<Floats>; ++lane) numbers[lane] = number_of(lane);
  return hn::Load(hn::RebindToSigned<Floats>(), numbers);
}

HWY_INLINE FloatVector lanes_at(FloatVector x, LaneNumbers numbers) {
  return hn::TableLookupLanes(x, hn::IndicesFromVec(Floats(), numbers));
}

// With a stride of 1, a row's elements are one run, whose channels repeat. Vectors that start a whole number of pixels
// apart meet the same weights.
HWY_NOINLINE void depthwise_flat(const DepthwiseRow<float>& row, Stretch pixels) {
  constexpr int kVectors = 6;
  constexpr int64_t kStep = kLanes<Floats>;
  const Floats d;
  const int64_t channels = row.channels;
  const int64_t end = pixels.end * channels;
  const auto run_from = [&](int64_t first) HWY_ATTR {
    const LaneNumbers channel =
        numbers_for_lanes([&](int32_t lane) { return static_cast<int32_t>((first + lane) % channels); });
    const auto bias =
        row.finish.bias != nullptr ? lanes_at(load_some(d, row.finish.bias, channels), channel) : splat(0);
    const int64_t step = channels * kStep;
    const int64_t last = first + (end - kStep - first) / step * step;
    for (int64_t start = first; start <= last; start += kVectors * step) {
      int64_t at[kVectors];
      FloatVector sums[kVectors];
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
        at[v] = HWY_MIN(start + v * step, last);
        sums[v] = bias;
      }
      const float* weights = row.weights;
      for (int64_t ky = 0; ky < row.kernel_rows; ++ky) {
        for (int64_t kx = 0; kx < row.kernel_width; ++kx, weights += channels) {
          const auto w = lanes_at(hn::LoadU(d, weights), channel);
          const int64_t shift = (kx * row.window.dilation - row.window.pad_before) * channels;
          PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] =
              hn::MulAdd(hn::LoadU(d, row.input[ky] + (at[v] + shift)), w, sums[v]);
        }
      }
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v)
          hn::StoreU(finished(d, sums[v], row.finish, at[v]), d, row.out + at[v]);
    }
  };
  for (int64_t phase = 0, first = pixels.first * channels; phase < channels && first + kStep <= end;
       ++phase, first += kStep)
    run_from(first);
  if ((end - pixels.first * channels) % kStep != 0) run_from(end - kStep);
}

// The channels from `c` on. Their groups' inputs lie in one vector, from which each lane picks its own in turn.
template <int kPixels>
HWY_INLINE void grouped_pixels(const DepthwiseRow<float>& row, int64_t x, int64_t c, int64_t first_input,
                               LaneNumbers picks) {
  const Floats d;
  const hn::RebindToSigned<Floats> integers;
  const int64_t inputs = row.channels / row.group_outputs * row.group_inputs;
  const Stretch taps = kPixels > 1 ? Stretch{0, row.kernel_width} : taps_of(row, x);
  FloatVector sums[kPixels];
  PENLIGHT_UNROLL for (auto& sum : sums) sum = bias_of(d, row.finish, c);
  for (int64_t ky = 0; ky < row.kernel_rows; ++ky) {
    for (int64_t kx = taps.first; kx < taps.end; ++kx) {
      const int64_t left = x * row.window.stride - row.window.pad_before + kx * row.window.dilation;
      const float* from = row.input[ky] + left * inputs + first_input;
      FloatVector in[kPixels];
      PENLIGHT_UNROLL for (int p = 0; p < kPixels; ++p) in[p] = hn::LoadU(d, from + p * row.window.stride * inputs);
      const float* weights = row.weights + (ky * row.kernel_width + kx) * row.group_inputs * row.channels + c;
      LaneNumbers picked = picks;
      for (int64_t k = 0; k < row.group_inputs; ++k, weights += row.channels) {
        const auto w = hn::LoadU(d, weights);
        PENLIGHT_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = hn::MulAdd(lanes_at(in[p], picked), w, sums[p]);
        picked = hn::Add(picked, hn::Set(integers, 1));
      }
    }
  }
  PENLIGHT_UNROLL for (int p = 0; p < kPixels; ++p) {
    const int64_t at = (x + p) * row.channels + c;
    hn::StoreU(finished(d, sums[p], row.finish, at), d, row.out + at);
  }
}

[[maybe_unused]] HWY_NOINLINE void small_groups(const DepthwiseRow<float>& shared) {
  constexpr int kPixels = kLanes<Floats> == 16 || HWY_ARCH_ARM_A64 ? 9 : 6;
  const DepthwiseRow<float> row = shared;  // A copy, which the stores can't change.
  const int64_t inputs = row.channels / row.group_outputs * row.group_inputs;
  Stretch inner = inner_pixels(row);
  if (inner.end - inner.first < kPixels) inner = {0, 0};
  const LaneNumbers starts = numbers_for_lanes([&](int32_t lane) {
    return lane / static_cast<int32_t>(row.group_outputs) * static_cast<int32_t>(row.group_inputs);
  });
  for (int64_t start = 0; start < row.channels; start += kLanes<Floats>) {
    const int64_t c = kept_inside(Floats(), start, row.channels);
    const int64_t wanted = c / row.group_outputs * row.group_inputs;
    const int64_t first = kept_inside(Floats(), wanted, inputs);
    const auto picks = hn::Add(starts, hn::Set(hn::RebindToSigned<Floats>(), static_cast<int32_t>(wanted - first)));
    for (int64_t x = inner.first; x < inner.end; x += kPixels)
      grouped_pixels<kPixels>(row, HWY_MIN(x, inner.end - kPixels), c, first, picks);
    for (int64_t x = 0; x < row.out_width; ++x) {
      if (x < inner.first || x >= inner.end) grouped_pixels<1>(row, x, c, first, picks);
    }
  }
}

#endif

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
