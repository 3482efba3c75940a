#version 450
// A matrix product whose weights stay integers in memory.

#define ARGUMENTS ProductArguments
#include "common.glsl"
#include "exponentials.glsl"
#include "weights.glsl"
#include "epilogue.glsl"
#include "tiles.glsl"
#include "quantized.glsl"

int rows[kMaxRows];

uvec4 words_at(int line) {
  int start = args.weight_offset / 4 + line * args.columns;
  if (kColumnsInVectors) return weight_vectors[(start + tile.first_column) >> 2];
  ivec4 at = start + columns_of(0);
  return uvec4(weight_words[at.x], weight_words[at.y], weight_words[at.z], weight_words[at.w]);
}

// Eight terms of each sum, which share their scales.
void add_eight(int k) {
  int group = k / args.group_length * args.columns;
  ivec4 at = group + columns_of(0);
  vec4 scales = kColumnsInVectors ? four_scales_at(at.x)
                                  : vec4(scale_at(at.x), scale_at(at.y), scale_at(at.z), scale_at(at.w));
  vec4 shifts = kShift != kNoShift ? vec4(shift_at(at.x), shift_at(at.y), shift_at(at.z), shift_at(at.w)) : vec4(0);
  uvec4 words = words_at(k / kCodesInWord);
  // For a single row it is less work to scale the sum.
  const bool kScalesSum = kRows == 1 && kShift == kNoShift;
  vec4 unscaled = vec4(0);
  [[unroll]] for (int first = 0; first < 8; first += 4) {
    if (kBits == 8 && first > 0) words = words_at(k / 4 + 1);
    vec4 w[4];
    [[unroll]] for (int i = 0; i < 4; ++i) {
      w[i] = levels_in(words, kBits * ((kBits == 2 ? k + first + i : first + i) % kCodesInWord));
      if (!kScalesSum) w[i] = dequantized(w[i], scales, shifts);
    }
    [[unroll]] for (int r = 0; r < kRows; ++r) {
      vec4 x = four_inputs_at(rows[r] + (k + first) * args.window.strides.w);
      if (kScalesSum) {
        unscaled = unscaled + x.x * w[0] + x.y * w[1] + x.z * w[2] + x.w * w[3];
      } else {
        sums[r] = sums[r] + x.x * w[0] + x.y * w[1] + x.z * w[2] + x.w * w[3];
      }
    }
  }
  if (kScalesSum) sums[0] += unscaled * scales;
}

void add_one(int k) {
  ivec4 at = columns_of(0);
  vec4 w = vec4(quantized_weight(k, at.x), quantized_weight(k, at.y),
                quantized_weight(k, at.z), quantized_weight(k, at.w));
  [[unroll]] for (int r = 0; r < kRows; ++r) sums[r] += inputs[rows[r] + k * args.window.strides.w] * w;
}

void main() {
  start_tile();
  if (kSplits == 1 && !tile.exists) return;
  [[unroll]] for (int r = 0; r < kRows; ++r) {
    rows[r] = tile.start.x + min(tile.first_row + r, args.rows - 1) * args.window.strides.x;
  }
  int depth = args.depth;
  if (kIsInterleaved) {
    for (int k = 8 * tile.split; k < depth; k += 8 * kSplits) add_eight(k);
  } else {
    for (int k = tile.split; k < depth; k += kSplits) add_one(k);
  }
  finish_tile();
}
