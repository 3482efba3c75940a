#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// Products of 4-bit or 8-bit weights and int8 inputs, in blocks of 32 that each have a scale. A block's even elements
// come before its odd ones, since that is how they fall out of bytes that hold two neighbours.

namespace penlight::impl::cpu {

constexpr int64_t kBlockLength = 32;

/// A row of the input is a float, its zero point times its scale, and then these.
struct InputBlock {
  std::array<int8_t, kBlockLength> codes;
  float scale;
  /// The codes' sum times -8 and times -128, which takes the centre out of unsigned weights.
  int32_t for_nibbles;
  int32_t for_bytes;
};

constexpr int64_t input_row_bytes(int64_t blocks) {
  return int64_t{sizeof(float)} + blocks * int64_t{sizeof(InputBlock)};
}

/// A panel starts with the sum of each column's weights, as float32. Then each group has its columns' scales, and its
/// blocks' codes. Those are 16 or 32 bytes for a column, in runs of the kernel's `step` that the columns take in turn.
struct BlockLayout {
  int64_t bits;
  int64_t groups;
  int64_t group_blocks;
  int64_t scale_bytes;  // 2 for bfloat16, or 4.

  int64_t column_bytes() const { return int64_t{sizeof(float)} + groups * (scale_bytes + group_blocks * 4 * bits); }
};

struct BlockProduct {
  BlockLayout layout;
  const std::byte* panels;
  int64_t panel_count;
  const std::byte* rows;
  int64_t row_count;
  float* sums;
  int64_t sum_stride;
};

struct BlockKernel {
  int64_t panel_columns;
  int64_t step;
  int64_t tile_rows;
  /// Otherwise an 8-bit code is its weight plus 128. A 4-bit code is always its weight plus 8.
  bool has_signed_bytes;
  void (*multiply)(const BlockProduct& product);
};

// All but the first are null if this build can't have them. Only a CPU with those instructions may run one.
const BlockKernel* portable_blocks();
const BlockKernel* avx2_blocks();
const BlockKernel* vnni_blocks();
const BlockKernel* dot_product_blocks();
const BlockKernel* i8mm_blocks();
const BlockKernel* wasm_blocks();

}  // namespace penlight::impl::cpu
