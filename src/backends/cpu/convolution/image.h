#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "backends/cpu/products/pack.h"
#include "backends/cpu/stage.h"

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

/// The elements of `input` under a window, for some rows of `output`. Rows are counted through the batch.
inline Range rows_under(const Window& window, int64_t kernel, const Image& input, const Image& output, Range rows) {
  const auto start_of = [&](int64_t row, int64_t distance) {
    const int64_t y = row % output.height * window.stride - window.pad_before + distance;
    return input.offset(row / output.height, std::clamp<int64_t>(y, 0, input.height), 0);
  };
  return {start_of(rows.first, 0), start_of(rows.end - 1, (kernel - 1) * window.dilation + 1)};
}

/// The same as rows of the padded input, for some rows of one picture.
inline Range padded_rows_under(const Window& window, int64_t kernel, const Image& padded, const Image& output,
                               Range rows) {
  const int64_t first = rows.first / output.height * padded.height + rows.first % output.height * window.stride;
  return {first, first + (rows.size() - 1) * window.stride + (kernel - 1) * window.dilation + 1};
}

/// Where each run of a window's `adjacent_inputs` starts in the padded input, from the first.
inline std::vector<int64_t> window_taps(const Conv& conv, const Dims& weights, const Image& padded) {
  const int64_t across = adjacent_inputs(conv, weights) > weights[1] ? 1 : weights[3];
  std::vector<int64_t> taps;
  for (int64_t y = 0; y < weights[2]; ++y) {
    for (int64_t x = 0; x < across; ++x)
      taps.push_back(padded.offset(0, y * conv.window[0].dilation, x * conv.window[1].dilation));
  }
  return taps;
}

/// Writes some rows of `padded`, counted through the batch. `from` is the element `start` of the input.
template <class T>
void pad_rows(const T* from, int64_t start, const Image& input, const Conv& conv, Range rows, const Image& padded,
              T* to) {
  const int64_t before = conv.window[1].pad_before * input.channels;
  for (int64_t row = rows.first; row < rows.end; ++row) {
    const int64_t y = row % padded.height - conv.window[0].pad_before;
    T* row_end = to + padded.row_size();
    if (y >= 0 && y < input.height) {
      to = std::fill_n(to, before, T{0});
      to = std::copy_n(from + (input.offset(row / padded.height, y, 0) - start), input.row_size(), to);
    }
    to = std::fill_n(to, row_end - to, T{0});
  }
}

/// Copies an input with the zeros that `conv` puts around it.
template <class T>
void pad(const T* from, const Image& input, const Conv& conv, T* to, const Image& padded, const Context& context) {
  context.for_ranges(padded.batch * padded.height, padded.row_size(), [&](int64_t first, int64_t end, int /*thread*/) {
    pad_rows(from, 0, input, conv, {first, end}, padded, to + first * padded.row_size());
  });
}

}  // namespace penlight::impl::cpu
