#include "backends/vulkan/kernels/tiling.h"

#include <algorithm>
#include <array>

#include "backends/vulkan/kernels/kernel.h"

namespace penlight::impl::vulkan {
namespace {

constexpr int32_t kMostSplits = 64;

// One that divides the columns, so that no tile is idle, and is about as wide as a cache line or two.
int32_t block_width_for(int64_t column_tiles) {
  for (int32_t width = 16; width >= 4; --width) {
    if (column_tiles % width == 0) return width;
  }
  return static_cast<int32_t>(column_tiles);
}

}  // namespace

Tiling choose_tiling(const ProductShape& shape, int64_t busy_invocations) {
  // A phone has too few registers for more than 16 sums.
  const bool has_many_registers = busy_invocations > 1 << 14;
  Tiling best{1, 1};
  for (Tiling tiling : std::array<Tiling, 5>{{{8, 2}, {8, 1}, {4, 1}, {2, 1}, {1, 1}}}) {
    if (tiling.rows > 4 && !has_many_registers) continue;
    if (4 * shape.rows < 3 * tiling.rows || (tiling.vectors > 1 && (!shape.may_be_wide || shape.columns % 8 != 0)))
      continue;
    const int64_t tiles =
        shape.batches * ceil_div(shape.rows, tiling.rows) * ceil_div(shape.columns, 4 * tiling.vectors);
    const int64_t least_steps = tiling.rows > 4 ? 8 : 2;
    while (tiling.splits < kMostSplits && tiles * tiling.splits < busy_invocations &&
           2 * tiling.splits <= shape.steps && 2 * tiling.splits * least_steps <= shape.steps * shape.taps)
      tiling.splits *= 2;
    best = tiling;
    if (2 * tiles * tiling.splits >= busy_invocations) break;
  }
  best.block_width = block_width_for(ceil_div(shape.columns, 4 * best.vectors));
  return best;
}

}  // namespace penlight::impl::vulkan
