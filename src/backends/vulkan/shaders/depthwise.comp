#version 450
// A convolution with a filter for each channel. Each invocation has four channels of a few pixels side by side, whose
// windows overlap, so that it loads each input and each weight once for them all.

#define ARGUMENTS ProductArguments
#include "common.glsl"
#include "exponentials.glsl"
#include "weights.glsl"
#include "epilogue.glsl"

layout(constant_id = 3) const int kPixels = 1;
// A small filter that is not dilated has its size and stride built in. Otherwise they are 0, and there is one pixel.
layout(constant_id = 4) const int kHeight = 0;
layout(constant_id = 5) const int kWidth = 0;
layout(constant_id = 6) const int kStride = 0;

const int kMaxPixels = 4;

int channel;
int picture;
ivec2 corner;
vec4 sums[kMaxPixels];

vec4 input_at(ivec2 tap) {
  ivec2 pixel = corner + tap;
  bool is_inside = all(lessThan(uvec2(pixel), uvec2(args.window.sizes.xy)));
  int at = picture + (is_inside ? pixel.x * args.window.strides.y + pixel.y * args.window.strides.z : 0);
  return mix(vec4(0), input_vectors[at >> 2], bvec4(is_inside));
}

vec4 weights_at(int down, int across) {
  return four_weights_at(args.weight_offset + down * args.weight_strides.x + across * args.weight_strides.y + channel);
}

void add_line(int down) {
  vec4 weights[kLargestBuiltInFilter];
  [[unroll]] for (int i = 0; i < kWidth; ++i) weights[i] = weights_at(down, i);
  [[unroll]] for (int across = 0; across < (kPixels - 1) * kStride + kWidth; ++across) {
    vec4 x = input_at(ivec2(down, across));
    [[unroll]] for (int p = 0; p < kPixels; ++p) {
      int tap = across - p * kStride;
      if (tap >= 0 && tap < kWidth) sums[p] += x * weights[clamp(tap, 0, kLargestBuiltInFilter - 1)];
    }
  }
}

void main() {
  int id = invocation_index();
  if (id >= args.tiles) return;
  int run = id / (args.columns / 4);
  int line = run / args.row_tiles;
  int item = line / args.window.sizes.z;
  int first = (run - line * args.row_tiles) * kPixels;
  channel = 4 * id - run * args.columns;
  picture = args.input_offset + item * args.window.strides.x + channel;
  corner = ivec2(line - item * args.window.sizes.z, first) * args.window.movement.xy - args.window.movement.zw;

  vec4 biases = four_biases_at(channel + ivec4(0, 1, 2, 3));
  [[unroll]] for (int p = 0; p < kPixels; ++p) sums[p] = vec4(0);
  [[unroll]] for (int down = 0; down < kHeight; ++down) add_line(down);
  for (int down = 0; kHeight == 0 && down < args.window.kernel.x; ++down) {
    for (int across = 0; across < args.window.kernel.y; ++across) {
      sums[0] += input_at(ivec2(down, across) * args.window.kernel.zw) * weights_at(down, across);
    }
  }
  [[unroll]] for (int p = 0; p < kPixels; ++p) {
    int pixel = line * args.window.sizes.w + first + p;
    if (first + p < args.window.sizes.w) finish_four(sums[p] + biases, pixel * args.columns + channel);
  }
}
