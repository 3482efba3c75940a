#pragma once

#include <algorithm>
#include <cstdint>

#include "graph/primitives.h"

namespace penlight::impl::cpu {

/// The sizes of an [N, C, H, W] tensor that lies in memory as channels-last.
struct Image {
  explicit Image(const Dims& sizes) : batch(sizes[0]), channels(sizes[1]), height(sizes[2]), width(sizes[3]) {}

  int64_t row_size() const { return width * channels; }
  int64_t offset(int64_t n, int64_t y, int64_t x) const { return ((n * height + y) * width + x) * channels; }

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

}  // namespace penlight::impl::cpu
