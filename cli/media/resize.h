#pragma once

#include <cstdint>

#include "media/image.h"

namespace penlight::cli {

enum class Interpolation { Bilinear, Bicubic };

struct Window {
  int64_t top = 0;
  int64_t left = 0;
  Extent extent;
};

/// The part `window` of `image` resized to `size`, with the samples that PIL's antialiased `resize` gives. Only that
/// part is computed, so a long thin picture costs no more than a square one.
Image resize(const Image& image, Extent size, const Window& window, Interpolation interpolation);

}  // namespace penlight::cli
