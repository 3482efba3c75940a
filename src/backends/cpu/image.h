#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/cpu/context.h"

namespace penlight::impl::cpu {

/// The sizes of an [N, C, H, W] tensor that lies in memory as channels-last.
struct Image {
  explicit Image(const Dims& sizes) : batch(sizes[0]), channels(sizes[1]), height(sizes[2]), width(sizes[3]) {}

  int64_t row_size() const { return width * channels; }
  int64_t offset(int64_t n, int64_t y, int64_t x) const { return ((n * height + y) * width + x) * channels; }
  int64_t size() const { return numel({batch, height, width, channels}); }
  Image padded(const Conv& conv) const {
    const auto& [down, across] = conv.window;
    return Image(
        {batch, channels, down.pad_before + height + down.pad_after, across.pad_before + width + across.pad_after});
  }

  int64_t batch;
  int64_t channels;
  int64_t height;
  int64_t width;
};

/// The taps of a window that lie inside the input.
struct Taps {
  int64_t first;     // Among the kernel's.
  int64_t count;     // It may be 0.
  int64_t position;  // Of the first in the input, or 0 if there is none.
};

inline Taps taps_inside(const Window& window, int64_t kernel, int64_t output_position, int64_t input_size) {
  const int64_t start = output_position * window.stride - window.pad_before;
  const int64_t reach = (kernel - 1) * window.dilation;
  if (start >= 0 && start + reach < input_size) return {0, kernel, start};
  const int64_t first = start < 0 ? ceil_div(-start, window.dilation) : 0;
  const int64_t end = std::min(kernel, ceil_div(std::max<int64_t>(input_size - start, 0), window.dilation));
  return first < end ? Taps{first, end - first, start + first * window.dilation} : Taps{0, 0, 0};
}

/// Copies an input with the zeros that `conv` puts around it.
template <class T>
void pad(const T* from, const Image& input, const Conv& conv, T* to, const Image& padded, const Context& context) {
  const int64_t before = conv.window[1].pad_before * input.channels;
  context.for_ranges(padded.batch * padded.height, padded.row_size(), [&](int64_t first, int64_t end, int /*thread*/) {
    for (int64_t row = first; row < end; ++row) {
      const int64_t y = row % padded.height - conv.window[0].pad_before;
      T* next = to + row * padded.row_size();
      T* row_end = next + padded.row_size();
      if (y >= 0 && y < input.height) {
        next = std::fill_n(next, before, T{0});
        next = std::copy_n(from + input.offset(row / padded.height, y, 0), input.row_size(), next);
      }
      std::fill(next, row_end, T{0});
    }
  });
}

}  // namespace penlight::impl::cpu
