#version 450
// Pooling, into channels-last.

#define ARGUMENTS PoolArguments
#include "common.glsl"
#include "window.glsl"

layout(constant_id = 0) const int kKind = kMaxPool;
layout(constant_id = 1) const bool kIsAdaptive = false;

RESULT writeonly buffer Result { float result[]; };
FIRST readonly buffer Inputs { float inputs[]; };

void main() {
  int id = invocation_index();
  if (id >= args.count) return;
  int pixel = id / args.channels;
  Corner corner = corner_of(pixel);
  ivec2 taps = args.window.kernel.xy;
  if (kIsAdaptive) {
    ivec4 sizes = args.window.sizes;
    ivec2 at = result_pixel(pixel).xy;
    corner.pixel = at * sizes.xy / sizes.zw;
    taps = ((at + 1) * sizes.xy + sizes.zw - 1) / sizes.zw - corner.pixel;
  }
  int start = args.input_offset + id % args.channels * args.window.strides.w;
  float pooled = kKind == kMaxPool ? -INFINITY : 0.0;
  int count = 0;
  for (int down = 0; down < taps.x; ++down) {
    float row = 0.0;  // Apart, so that a large window's sum does not drift.
    for (int across = 0; across < taps.y; ++across) {
      int tap = tap_offset(corner, ivec2(down, across));
      bool is_padded = all(lessThan(corner.pixel + ivec2(down, across) * args.window.kernel.zw, args.padded_ends.xy));
      count += int(kKind == kPaddedAveragePool ? is_padded : tap >= 0);
      if (tap < 0) continue;
      if (kKind == kMaxPool) {
        pooled = maximum(pooled, inputs[start + tap]);
      } else {
        row += inputs[start + tap];
      }
    }
    if (kKind != kMaxPool) pooled += row;
  }
  result[id] = kKind == kMaxPool ? pooled : pooled / float(count);
}
