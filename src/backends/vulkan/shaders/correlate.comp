#version 450
// The gradient of a convolution's weights. An invocation sums one tap of a square of channels over one part's rows.

#define ARGUMENTS CorrelateArguments
#include "common.glsl"
#include "window.glsl"

layout(constant_id = 0) const int kTile = 4;

RESULT writeonly buffer Result { float result[]; };
FIRST readonly buffer Inputs { float inputs[]; };
SECOND readonly buffer Factors { float factors[]; };

int take(inout int id, int size) {
  int digit = id % size;
  id /= size;
  return digit;
}

// Without the product of `part` and the rows, which could overflow.
int first_row(int part) { return part * (args.rows / args.parts) + part * (args.rows % args.parts) / args.parts; }

void main() {
  int id = invocation_index();
  if (id >= args.count) return;
  int column = kTile * take(id, (args.columns + kTile - 1) / kTile);
  int group = take(id, args.groups);
  int channel = kTile * take(id, (args.depth + kTile - 1) / kTile);
  int place = id;
  int across = take(id, args.window.kernel.y);
  ivec2 tap = ivec2(take(id, args.window.kernel.x), across);

  // A tile that sticks out repeats its last channel.
  const ivec4 lanes = ivec4(0, 1, 2, 3);
  ivec4 x_at = args.input_offset + (group * args.depth + min(channel + lanes, args.depth - 1)) * args.window.strides.w;
  ivec4 y_at =
      args.factor_offset + (group * args.columns + min(column + lanes, args.columns - 1)) * args.factor_strides.w;
  mat4 sums = mat4(0.0);
  for (int row = first_row(id); row < first_row(id + 1); ++row) {
    Corner corner = corner_of(row * args.window.sizes.w);
    int y = row / args.window.sizes.z * args.factor_strides.x + row % args.window.sizes.z * args.factor_strides.y;
    mat4 line = mat4(0.0);  // Apart, so that a long sum does not drift.
    for (int i = 0; i < args.window.sizes.w; ++i, y += args.factor_strides.z, corner.pixel.y += args.window.movement.y) {
      int x = tap_offset(corner, tap);
      if (x < 0) continue;
      if (kTile == 1) {
        line[0].x += inputs[x + x_at.x] * factors[y + y_at.x];
        continue;
      }
      vec4 a = vec4(inputs[x + x_at.x], inputs[x + x_at.y], inputs[x + x_at.z], inputs[x + x_at.w]);
      vec4 b = vec4(factors[y + y_at.x], factors[y + y_at.y], factors[y + y_at.z], factors[y + y_at.w]);
      line += outerProduct(b, a);
    }
    sums += line;
  }
  [[unroll]] for (int i = 0; i < kTile; ++i) {
    if (i >= args.depth - channel) continue;
    int start = ((place * args.depth + channel + i) * args.groups + group) * args.columns + column;
    for (int j = 0; j < min(kTile, args.columns - column); ++j) result[start + j] = component(sums[i], j);
  }
}
