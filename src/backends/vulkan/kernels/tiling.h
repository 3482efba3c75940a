#pragma once

#include <cstdint>

namespace penlight::impl::vulkan {

struct ProductShape {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t taps;
  /// For each tap. Invocations can split a sum only between these.
  int64_t steps;
  /// Whether the shader can take eight columns at a time.
  bool may_be_wide;
};

/// How shaders/tiles.glsl shares a product out.
struct Tiling {
  int32_t rows;
  int32_t vectors;
  int32_t splits = 1;
  int32_t block_width = 1;
};

/// A larger tile loads less for each multiplication, and a smaller one gives more invocations something to do.
Tiling choose_tiling(const ProductShape& shape, int64_t busy_invocations);

}  // namespace penlight::impl::vulkan
