// The loops of a BlockKernel, around an instruction set's own product of one block. A file includes this in a namespace
// of its own, after it has defined PENLIGHT_TARGET and `Isa`.

template <int kBits>
PENLIGHT_TARGET inline Isa::Ints start_of(const InputBlock& block) {
  return Isa::Ints{} + (kBits == 4 ? block.for_nibbles : Isa::kHasSignedBytes ? 0 : block.for_bytes);
}

PENLIGHT_TARGET inline Isa::Floats load_floats(const std::byte* from) {
  Isa::Floats floats;
  std::memcpy(&floats, from, sizeof(floats));
  return floats;
}

// A lone tile reads each weight once, so it fetches all that come a little later. Otherwise the tiles of a panel each
// fetch a part of the next one, from `ahead` on.
template <int kRows, int kBits>
PENLIGHT_TARGET void run_tile(const BlockProduct& product, const std::byte* weights, int64_t first_row, float* out,
                              const std::byte* ahead) {
  constexpr int64_t kLine = 64;
  constexpr int64_t kDistance = 4096;
  constexpr int64_t kLanes = sizeof(Isa::Floats) / sizeof(float);
  constexpr int64_t kBlockBytes = 2 * kLanes * 4 * kBits;
  const BlockLayout layout = product.layout;
  const int64_t stride = input_row_bytes(layout.groups * layout.group_blocks);
  const std::byte* input = product.rows + first_row * stride;
  Isa::Floats sums[kRows][2];
  PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
    const float offset = *reinterpret_cast<const float*>(input + r * stride);
    PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) sums[r][v] = load_floats(weights + v * sizeof(Isa::Floats)) * -offset;
  }
  input += sizeof(float);
  weights += 2 * sizeof(Isa::Floats);
  for (int64_t group = 0; group < layout.groups; ++group) {
    Isa::Floats scales[2];
    PENLIGHT_UNROLL for (int v = 0; v < 2; ++v, weights += kLanes * layout.scale_bytes) scales[v] =
        layout.scale_bytes == 2 ? Isa::load_bfloat16(weights) : load_floats(weights);
    for (int64_t left = layout.group_blocks; left > 0; --left, weights += kBlockBytes, input += sizeof(InputBlock)) {
      if (ahead == nullptr) {
        PENLIGHT_UNROLL for (int64_t i = 0; i <= kBlockBytes; i += kLine) __builtin_prefetch(weights + kDistance + i);
      } else {
        __builtin_prefetch(ahead += kLine, 0, 2);
      }
      const InputBlock* blocks[kRows];
      Isa::Ints dots[kRows][2];
      PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
        blocks[r] = reinterpret_cast<const InputBlock*>(input + r * stride);
        dots[r][0] = dots[r][1] = start_of<kBits>(*blocks[r]);
      }
      Isa::add_products<kRows, kBits>(weights, blocks, dots);
      PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
        PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) sums[r][v] = Isa::multiply_add(
            __builtin_convertvector(dots[r][v], Isa::Floats), scales[v] * blocks[r]->scale, sums[r][v]);
      }
    }
  }
  PENLIGHT_UNROLL for (int r = 0; r < kRows; ++r) {
    PENLIGHT_UNROLL for (int v = 0; v < 2; ++v) {
      const Isa::Floats sum = sums[r][v];
      std::memcpy(out + (first_row + r) * product.sum_stride + v * kLanes, &sum, sizeof(sum));
    }
  }
}

template <int kBits>
void multiply_panels(const BlockProduct& product) {
  constexpr int64_t kColumns = 2 * sizeof(Isa::Floats) / sizeof(float);
  const int64_t panel_bytes = kColumns * product.layout.column_bytes();
  const int64_t fetched_by_tile = 64 * product.layout.groups * product.layout.group_blocks;
  for (int64_t panel = 0; panel < product.panel_count; ++panel) {
    const std::byte* weights = product.panels + panel * panel_bytes;
    float* out = product.sums + panel * kColumns;
    int64_t fetched = 0;
    for (int64_t row = 0; row < product.row_count; fetched = (fetched + fetched_by_tile) % panel_bytes) {
      const int64_t left = product.row_count - row;
      const int64_t height = left >= Isa::kRows ? Isa::kRows : left >= 2 ? 2 : 1;
      const auto tile = height == 1   ? run_tile<1, kBits>
                        : height == 2 ? run_tile<2, kBits>
                                      : run_tile<Isa::kRows, kBits>;
      const bool is_first_of_few = row == 0 && product.row_count < 4 * Isa::kRows;
      tile(product, weights, row, out, is_first_of_few ? nullptr : weights + panel_bytes + fetched);
      row += height;
    }
  }
}

void multiply_blocks(const BlockProduct& product) {
  (product.layout.bits == 4 ? multiply_panels<4> : multiply_panels<8>)(product);
}

constexpr BlockKernel kBlockKernel = {2 * sizeof(Isa::Floats) / sizeof(float), Isa::kStep, Isa::kRows,
                                      Isa::kHasSignedBytes, multiply_blocks};
