// A product's result in tiles, each of which stays in one invocation's registers. Operands come through the cache and
// not through shared memory, which on phones is no faster. Where there are too few tiles to fill the GPU, several
// invocations split each one's sums between them.

layout(constant_id = 3) const int kRows = 4;
layout(constant_id = 4) const int kVectors = 1;  // Of four columns.
layout(constant_id = 5) const int kSplits = 1;
// Whether four neighbours are one aligned vector: along the depth in the input, and along the columns in the others.
layout(constant_id = 6) const bool kInputInVectors = false;
layout(constant_id = 7) const bool kColumnsInVectors = false;

const int kMaxRows = 8;
const int kMaxVectors = 2;
const int kTiles = kGroupSize / kSplits;

struct Tile {
  bool exists;
  int split;
  int batch;
  int first_row;
  int first_column;
  ivec3 start;  // Of the batch's input, weights and result.
} tile;

vec4 sums[kMaxRows * kMaxVectors];

// A group's tiles are some rows of one block of columns, so that it reads few inputs and few weights.
void start_tile() {
  int local = int(gl_LocalInvocationID.x);
  int id = group_index() * kTiles + local % kTiles;
  tile.exists = id < args.tiles;
  tile.split = local / kTiles;
  id = min(id, args.tiles - 1);
  int row_tile = id / args.block_width;
  int block = row_tile / args.row_tiles;
  tile.batch = block / args.blocks;
  tile.first_row = (row_tile - block * args.row_tiles) * kRows;
  tile.first_column =
      4 * ((block - tile.batch * args.blocks) * args.block_width * kVectors + id - row_tile * args.block_width);
  tile.start = ivec3(args.input_offset, args.weight_offset, 0);
  for (int dim = args.batch_rank - 1, rest = tile.batch; dim >= 0; rest /= args.batch[dim--].x) {
    tile.start += rest % args.batch[dim].x * args.batch[dim].yzw;
  }
  [[unroll]] for (int i = 0; i < kRows * kVectors; ++i) sums[i] = vec4(0);
}

int first_column_of(int vector) { return tile.first_column + 4 * args.block_width * vector; }

// Those past the end repeat the last.
ivec4 columns_of(int vector) {
  ivec4 columns = first_column_of(vector) + ivec4(0, 1, 2, 3);
  return kColumnsInVectors ? columns : min(columns, args.columns - 1);
}

vec4 four_inputs_at(int at) {
  if (kInputInVectors) return input_vectors[at >> 2];
  int step = args.window.strides.w;
  return vec4(inputs[at], inputs[at + step], inputs[at + 2 * step], inputs[at + 3 * step]);
}

vec4 biases_of(int vector) { return four_biases_at(tile.batch * args.bias_batch_stride + columns_of(vector)); }

void store_four(int row, int vector, vec4 x) {
  if (!tile.exists || tile.first_row + row >= args.rows) return;
  int column = first_column_of(vector);
  int at = tile.start.z + (tile.first_row + row) * args.result_row_stride + column;
  if (kColumnsInVectors) {
    finish_four(x, at);
    return;
  }
  for (int i = 0; i < min(4, args.columns - column); ++i) result[at + i] = finish(component(x, i), at + i);
}

// So many of each invocation's sums meet at a time.
const int kMeeting = kRows * kVectors < 4 ? kRows * kVectors : 4;
shared vec4 split_sums[kSplits > 1 ? kMeeting * kGroupSize : 1];

void finish_tile() {
  if (kSplits == 1) {
    [[unroll]] for (int v = 0; v < kVectors; ++v) {
      vec4 biases = biases_of(v);
      [[unroll]] for (int r = 0; r < kRows; ++r) store_four(r, v, sums[r * kVectors + v] + biases);
    }
    return;
  }
  int local = int(gl_LocalInvocationID.x);
  [[unroll]] for (int first = 0; first < kRows * kVectors; first += kMeeting) {
    if (first > 0) barrier();
    [[unroll]] for (int i = 0; i < kMeeting; ++i) split_sums[i * kGroupSize + local] = sums[first + i];
    barrier();
    for (int i = tile.split; i < kMeeting; i += kSplits) {
      vec4 biases = biases_of((first + i) % kVectors);
      vec4 sum = vec4(0);
      for (int split = 0; split < kSplits; ++split) sum += split_sums[i * kGroupSize + split * kTiles + local % kTiles];
      store_four((first + i) / kVectors, (first + i) % kVectors, sum + biases);
    }
  }
}
