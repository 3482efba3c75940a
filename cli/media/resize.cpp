#include "media/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

// Matching PIL to the bit fixes the method: one axis at a time, weights in fixed point, and bytes between the passes.

namespace penlight::cli {
namespace {

constexpr int kFractionBits = 22;

double triangle(double distance) { return std::max(1.0 - distance, 0.0); }

/// Keys' cubic with a = -0.5.
double cubic(double distance) {
  if (distance < 1.0) return (1.5 * distance - 2.5) * distance * distance + 1.0;
  if (distance < 2.0) return (((distance - 5.0) * distance + 8.0) * distance - 4.0) * -0.5;
  return 0.0;
}

/// The weights of the neighbouring source pixels that make one resized pixel.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;

  int64_t end() const { return first + std::ssize(weights); }

  uint8_t apply(const uint8_t* sample, int64_t stride) const {
    int32_t sum = 1 << (kFractionBits - 1);
    for (int64_t i = 0; i < std::ssize(weights); ++i) sum += sample[i * stride] * weights[i];
    return static_cast<uint8_t>(std::clamp(sum >> kFractionBits, 0, 255));
  }
};

/// The taps of `count` positions from `start`, along an axis that is resized from `from` pixels to `to`.
std::vector<Taps> taps_along(int64_t from, int64_t to, int64_t start, int64_t count, Interpolation interpolation) {
  const bool bicubic = interpolation == Interpolation::Bicubic;
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  const double widening = std::max(scale, 1.0);
  const double radius = (bicubic ? 2.0 : 1.0) * widening;

  std::vector<Taps> axis;
  std::vector<double> exact;
  for (int64_t position = start; position < start + count; ++position) {
    const double centre = (static_cast<double>(position) + 0.5) * scale;
    Taps& taps = axis.emplace_back();
    taps.first = std::max(static_cast<int64_t>(std::floor(centre - radius + 0.5)), int64_t{0});
    const int64_t end = std::min(static_cast<int64_t>(std::floor(centre + radius + 0.5)), from);
    exact.clear();
    double total = 0;
    for (int64_t source = taps.first; source < end; ++source) {
      const double distance = std::abs((static_cast<double>(source) - centre + 0.5) * (1.0 / widening));
      total += exact.emplace_back(bicubic ? cubic(distance) : triangle(distance));
    }
    for (const double weight : exact) {
      taps.weights.push_back(static_cast<int32_t>(std::lround(weight / total * (1 << kFractionBits))));
    }
  }
  return axis;
}

/// Resizes rows `top` to `bottom`, not including that one.
Image resize_width(const Image& image, const std::vector<Taps>& columns, int64_t top, int64_t bottom) {
  Image result({bottom - top, std::ssize(columns)}, image.channels);
  uint8_t* next = result.samples.data();
  for (int64_t y = top; y < bottom; ++y) {
    for (const Taps& taps : columns) {
      for (int64_t c = 0; c < image.channels; ++c) *next++ = taps.apply(image.pixel(y, taps.first) + c, image.channels);
    }
  }
  return result;
}

/// `image` starts at row `top` of the picture that `rows` were made for.
Image resize_height(const Image& image, const std::vector<Taps>& rows, int64_t top) {
  Image result({std::ssize(rows), image.width}, image.channels);
  const int64_t row_size = image.width * image.channels;
  uint8_t* next = result.samples.data();
  for (const Taps& taps : rows) {
    for (int64_t i = 0; i < row_size; ++i) *next++ = taps.apply(image.pixel(taps.first - top, 0) + i, row_size);
  }
  return result;
}

}  // namespace

Image resize(const Image& image, Extent size, const Window& window, Interpolation interpolation) {
  const std::vector<Taps> columns =
      taps_along(image.width, size.width, window.left, window.extent.width, interpolation);
  const std::vector<Taps> rows = taps_along(image.height, size.height, window.top, window.extent.height, interpolation);
  // PIL changes the order of the passes for a very tall picture, and the rounding between them shows it.
  if (image.height > image.width * 100 && size.height < image.height) {
    return resize_width(resize_height(image, rows, 0), columns, 0, window.extent.height);
  }
  const int64_t top = rows.front().first;
  return resize_height(resize_width(image, columns, top, rows.back().end()), rows, top);
}

}  // namespace penlight::cli
