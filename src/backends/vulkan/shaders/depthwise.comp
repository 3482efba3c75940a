#version 450
// A convolution with a filter for each channel. Each invocation has four channels of one pixel.

#define ARGUMENTS ProductArguments
#include "common.glsl"
#include "exponentials.glsl"
#include "weights.glsl"
#include "epilogue.glsl"
#include "window.glsl"

void main() {
  int id = invocation_index();
  int pixel = id / (args.columns / 4);
  if (pixel >= args.rows) return;
  int channel = 4 * id - pixel * args.columns;
  Corner corner = corner_of(pixel);
  vec4 sum = vec4(0);
  for (int down = 0; down < args.window.kernel.x; ++down) {
    for (int across = 0; across < args.window.kernel.y; ++across) {
      int tap = tap_offset(corner, ivec2(down, across));
      int weight = args.weight_offset + down * args.weight_strides.x + across * args.weight_strides.y + channel;
      if (tap >= 0) sum += input_vectors[(args.input_offset + tap + channel) >> 2] * four_weights_at(weight);
    }
  }
  finish_four(sum + vec4(bias_at(channel), bias_at(channel + 1), bias_at(channel + 2), bias_at(channel + 3)), 4 * id);
}
