// Depthwise convolution in channels-last, a vector of channels at a time.

HWY_BEFORE_NAMESPACE();
namespace penlight::impl::cpu::HWY_NAMESPACE {
namespace {

// Any kernel width, stride and dilation, one pixel at a time.
template <class D, int kVectors>
HWY_INLINE void depthwise_each(const DepthwiseRow<Lane<D>>& row, Stretch pixels) {
  constexpr int64_t kStep = kVectors * kLanes<D>;
  const D d;
  const int64_t channels = row.channels;
  const Window& window = row.window;
  for (int64_t x = pixels.first; x < pixels.end; ++x) {
    const int64_t left = x * window.stride - window.pad_before;
    const Stretch taps = taps_of(row, x);
    for (int64_t start = 0; start < channels; start += kStep) {
      const int64_t c = HWY_MIN(start, channels - kStep);
      hn::Vec<D> sums[kVectors];
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = bias_of(d, row.finish, c + v * kLanes<D>);
      for (int64_t ky = 0; ky < row.kernel_rows; ++ky) {
        for (int64_t kx = taps.first; kx < taps.end; ++kx) {
          const Lane<D>* in = row.input[ky] + ((left + kx * window.dilation) * channels + c);
          const Lane<D>* weights = row.weights + (ky * row.kernel_width + kx) * channels + c;
          PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] =
              hn::MulAdd(hn::LoadU(d, in + v * kLanes<D>), hn::LoadU(d, weights + v * kLanes<D>), sums[v]);
        }
      }
      PENLIGHT_UNROLL for (int v = 0; v < kVectors; ++v) {
        const int64_t at = x * channels + c + v * kLanes<D>;
        hn::StoreU(finished(d, sums[v], row.finish, at), d, row.out + at);
      }
    }
  }
}

template <class D>
HWY_NOINLINE void depthwise_any(const DepthwiseRow<Lane<D>>& row, Stretch pixels) {
  // Several sums hide the latency of a multiply-add.
  if constexpr (kLanes<D> != 1) {
    if (row.channels >= 4 * kLanes<D>) return depthwise_each<D, 4>(row, pixels);
  }
  depthwise_each<D, 1>(row, pixels);
}

// kPixels adjacent results from `x` on, which share their loads of inputs and weights.
template <class D, int kWidth, int kStride, int kPixels, bool kTouchesPadding>
HWY_INLINE void depthwise_pixels(const DepthwiseRow<Lane<D>>& row, int64_t x) {
  using T = Lane<D>;
  constexpr int kSpan = (kPixels - 1) * kStride + kWidth;
  const D d;
  const int64_t channels = row.channels;
  const int64_t left = x * kStride - row.window.pad_before;
  const Finish<T> finish = row.finish;
  T* out = row.out + x * channels;
  for (int64_t start = 0; start < channels; start += kLanes<D>) {
    const int64_t c = kept_inside(d, start, channels);
    hn::Vec<D> sums[kPixels];
    PENLIGHT_UNROLL for (int p = 0; p < kPixels; ++p) sums[p] = bias_of(d, finish, c);
    const T* weights = row.weights + c;
    for (int64_t ky = 0; ky < row.kernel_rows; ++ky) {
      hn::Vec<D> w[kWidth];
      PENLIGHT_UNROLL for (int kx = 0; kx < kWidth; ++kx) w[kx] = hn::LoadU(d, weights + kx * channels);
      weights += kWidth * channels;
      const T* input = row.input[ky];
      int64_t at = left * channels + c;
      PENLIGHT_UNROLL for (int i = 0; i < kSpan; ++i, at += channels) {
        if (kTouchesPadding && static_cast<uint64_t>(left + i) >= static_cast<uint64_t>(row.input_width)) continue;
        const auto in = hn::LoadU(d, input + at);
        PENLIGHT_UNROLL for (int p = 0; p < kPixels; ++p) {
          const int kx = i - p * kStride;
          if (kx >= 0 && kx < kWidth) sums[p] = hn::MulAdd(in, w[kx], sums[p]);
        }
      }
    }
    PENLIGHT_UNROLL for (int p = 0; p < kPixels; ++p) {
      hn::StoreU(finished(d, sums[p], finish, (x + p) * channels + c), d, out + p * channels + c);
    }
  }
}

template <class D, int kWidth, int kStride>
void depthwise_unrolled(const DepthwiseRow<Lane<D>>& row) {
  // Enough independent sums to hide the latency of a multiply-add, and a divisor of the usual widths.
  constexpr int kPixels = 7;
  if (row.out_width < kPixels) return depthwise_any<D>(row, {0, row.out_width});
  for (int64_t start = 0; start < row.out_width; start += kPixels) {
    const int64_t x = HWY_MIN(start, row.out_width - kPixels);
    const int64_t left = x * kStride - row.window.pad_before;
    if (left >= 0 && left + int64_t{kPixels - 1} * kStride + kWidth <= row.input_width) {
      depthwise_pixels<D, kWidth, kStride, kPixels, false>(row, x);
    } else {
      depthwise_pixels<D, kWidth, kStride, kPixels, true>(row, x);
    }
  }
}

// Clang makes a loop that does this into a `memmove`, and then keeps the sums on the stack.
template <int kLast, class V>
HWY_INLINE void move_up(V* sums) {
  if constexpr (kLast > 0) {
    sums[kLast] = sums[kLast - 1];
    move_up<kLast - 1>(sums);
  }
}

// With all of a vector's weights in registers, it slides along the row, and loads each input once. `sums[m]` belongs
// to the result that began m steps ago.
template <class D, int kWidth, int kStride, int kRows>
HWY_NOINLINE void depthwise_sliding(const DepthwiseRow<Lane<D>>& shared_row) {
  using T = Lane<D>;
  constexpr int kOpen = (kWidth + kStride - 1) / kStride;
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const D d;
  const DepthwiseRow<T> row = shared_row;  // A copy, which the stores can't change.
  const int64_t channels = row.channels;
  const auto input_size = static_cast<uint64_t>(row.input_width * channels);
  const T lower = row.finish.clamps ? row.finish.lower : -kInfinity;
  const T upper = row.finish.clamps ? row.finish.upper : kInfinity;
  const T* input[kRows];
  PENLIGHT_UNROLL for (int ky = 0; ky < kRows; ++ky) input[ky] = row.input[ky];
  for (int64_t start = 0; start < channels; start += kLanes<D>) {
    const int64_t c = kept_inside(d, start, channels);
    hn::Vec<D> w[kRows * kWidth];
    const T* weights = row.weights + c;
    PENLIGHT_UNROLL for (int ky = 0; ky < kRows; ++ky) {
      PENLIGHT_UNROLL for (int kx = 0; kx < kWidth; ++kx) w[ky * kWidth + kx] =
          hn::LoadU(d, weights + (ky * kWidth + kx) * channels);
    }
    const auto bias = bias_of(d, row.finish, c);
    hn::Vec<D> sums[kOpen];
    PENLIGHT_UNROLL for (auto& sum : sums) sum = bias;
    int64_t from = c - row.window.pad_before * channels;
    int64_t to = c - (kOpen - 1) * channels;
    const auto step = [&](auto is_careful) HWY_ATTR __attribute__((always_inline)) {
      PENLIGHT_UNROLL for (int t = 0; t < kStride; ++t, from += channels) {
        if (is_careful && static_cast<uint64_t>(from) >= input_size) continue;
        PENLIGHT_UNROLL for (int ky = 0; ky < kRows; ++ky) {
          const auto in = hn::LoadU(d, input[ky] + from);
          PENLIGHT_UNROLL for (int m = kOpen - 1; m >= 0; --m) {
            if (t + m * kStride < kWidth) sums[m] = hn::MulAdd(in, w[ky * kWidth + t + m * kStride], sums[m]);
          }
        }
      }
      if (!is_careful || to >= 0) {
        auto sum = sums[kOpen - 1];
        if (is_careful && row.finish.residual != nullptr) sum = hn::Add(sum, hn::LoadU(d, row.finish.residual + to));
        hn::StoreU(held_between(sum, hn::Set(d, lower), hn::Set(d, upper)), d, row.out + to);
      }
      move_up<kOpen - 1>(sums);
      sums[0] = bias;
      to += channels;
    };
    const int64_t end = row.out_width * channels;
    while (to < end) {
      // Away from the borders nothing needs a test, and in kOpen steps the sums come back to their registers.
      if constexpr (kRows == kWidth && kWidth == 3 && !kIsSelectiveBuild) {
        if (to >= 0 && from >= 0 && row.finish.residual == nullptr) {
          const int64_t rounds =
              HWY_MIN((end - to + c) / kOpen, (static_cast<int64_t>(input_size) - from + c) / kOpen / kStride);
          for (int64_t left = rounds - channels; left >= 0; left -= channels) {
            PENLIGHT_UNROLL for (int i = 0; i < kOpen; ++i) step(std::false_type());
          }
          if (to >= end) break;
        }
      }
      step(std::true_type());
    }
  }
}

// False unless the kernel has from 1 to kRows rows.
template <class D, int kWidth, int kStride, int kRows = kWidth>
HWY_INLINE bool slides(const DepthwiseRow<Lane<D>>& row) {
  if constexpr (kRows > 1) {
    if (row.kernel_rows < kRows) return slides<D, kWidth, kStride, kRows - 1>(row);
  }
  if (row.kernel_rows == kRows) depthwise_sliding<D, kWidth, kStride, kRows>(row);
  return row.kernel_rows == kRows;
}

template <class D>
void depthwise(const DepthwiseRow<Lane<D>>& row) {
  if constexpr (kLanes < D >> 1) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (!kIsSelectiveBuild) {
      if (row.group_outputs > 1) return small_groups(row);
    }
    if (row.channels < kLanes<D>) {
      Stretch flat = inner_pixels(row);
      if (kIsSelectiveBuild || row.window.stride > 1 || (flat.end - flat.first) * row.channels < kLanes<D>) {
        flat = {0, 0};
      } else {
        depthwise_flat(row, flat);
      }
      depthwise_any<hn::CappedTag<float, 1>>(row, {0, flat.first});
      return depthwise_any<hn::CappedTag<float, 1>>(row, {flat.end, row.out_width});
    }
#endif
    const int64_t stride = row.window.dilation == 1 ? row.window.stride : 0;
    if (row.kernel_width == 3 && stride == 1 && slides<D, 3, 1>(row)) return;
    if (row.kernel_width == 3 && stride == 2 && slides<D, 3, 2>(row)) return;
    // 25 weights leave too few of 16 registers.
    if constexpr (HWY_ARCH_ARM_A64 || kLanes<D> == 16) {
      if (row.kernel_width == 5 && stride == 1 && slides<D, 5, 1>(row)) return;
      if (row.kernel_width == 5 && stride == 2 && slides<D, 5, 2>(row)) return;
    } else {
      if (row.kernel_width == 5 && stride == 1) return depthwise_unrolled<D, 5, 1>(row);
      if (row.kernel_width == 5 && stride == 2) return depthwise_unrolled<D, 5, 2>(row);
    }
    if (row.kernel_width == 7 && stride == 1) return depthwise_unrolled<D, 7, 1>(row);
  }
  depthwise_any<D>(row, {0, row.out_width});
}

template <class D>
void add_products(const Lane<D>* a, int64_t a_step, const Lane<D>* b, int64_t count, int64_t width, Lane<D>* sums) {
  constexpr int kSums = 4;  // To hide the latency of a multiply-add.
  const D d;
  int64_t c = 0;
  for (; c + kLanes<D> <= width; c += kLanes<D>) {
    hn::Vec<D> parts[kSums];
    PENLIGHT_UNROLL for (auto& part : parts) part = hn::Zero(d);
    const auto add = [&](int64_t i, hn::Vec<D>& sum) HWY_ATTR {
      sum = hn::MulAdd(hn::LoadU(d, a + i * a_step + c), hn::LoadU(d, b + i * width + c), sum);
    };
    int64_t i = 0;
    for (; i + kSums <= count; i += kSums) {
      PENLIGHT_UNROLL for (int j = 0; j < kSums; ++j) add(i + j, parts[j]);
    }
    for (; i < count; ++i) add(i, parts[0]);
    const auto total = hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3]));
    hn::StoreU(hn::Add(hn::LoadU(d, sums + c), total), d, sums + c);
  }
  for (int64_t i = 0; c < width && i < count; ++i) {
    for (int64_t k = c; k < width; ++k) sums[k] += a[i * a_step + k] * b[i * width + k];
  }
}

}  // namespace
}  // namespace penlight::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
