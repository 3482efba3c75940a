#version 450
// Resizing or padding along one axis, with an invocation for each element, or for four that lie side by side.

#define ARGUMENTS ResampleArguments
#include "common.glsl"

layout(constant_id = 0) const bool kHasWeights = false;
layout(constant_id = 1) const bool kInVectors = false;

RESULT writeonly buffer Result { float result[]; };
RESULT writeonly buffer ResultVectors { vec4 result_vectors[]; };
FIRST readonly buffer Inputs { float inputs[]; };
FIRST readonly buffer InputVectors { vec4 input_vectors[]; };
SECOND readonly buffer Positions { uvec2 positions[]; };
THIRD readonly buffer Weights { float weights[]; };

void main() {
  int at = invocation_index() * (kInVectors ? 4 : 1);
  if (at >= args.elements) return;
  int run = at / args.inner;
  int line = run / args.count;
  int start = args.input_offset + line * args.size * args.inner + at - run * args.inner;
  vec4 sum = vec4(0);
  for (int tap = 0, entry = run - line * args.count; tap < args.taps; ++tap, entry += args.count) {
    uint position = positions[args.position_offset + entry].x;
    if (position >= uint(args.size)) continue;
    int from = start + int(position) * args.inner;
    vec4 x = kInVectors ? input_vectors[from >> 2] : vec4(inputs[from]);
    if (kHasWeights) x *= weights[args.weight_offset + entry];
    sum = tap == 0 ? x : sum + x;
  }
  if (kInVectors) {
    result_vectors[at >> 2] = sum;
  } else {
    result[at] = sum.x;
  }
}
