#version 450
// Columns of a product's weights, as rows of float32.

#define ARGUMENTS ProductArguments
#include "common.glsl"
#include "stored.glsl"

layout(constant_id = 0) const int kWeightDtype = kFloat32;
layout(constant_id = 1) const bool kIsQuantized = false;
layout(constant_id = 2) const bool kHasFlag = true;

RESULT writeonly buffer Result { float result[]; };
FIRST readonly buffer Indices { uvec2 indices[]; };
STORED(SECOND, weight, kWeightDtype)
THIRD writeonly buffer Flag { uint has_failed; };

#include "quantized.glsl"

void main() {
  int id = invocation_index();
  int row = id / args.depth;
  if (row >= args.rows) return;
  uvec2 index = indices[args.input_offset + row * args.window.strides.x];
  if (index.y != 0u || index.x >= uint(args.columns)) {
    if (kHasFlag) has_failed = 1u;
    return;
  }
  int k = id - row * args.depth;
  int column = int(index.x);
  if (kIsQuantized) {
    result[id] = quantized_weight(k, column);
  } else {
    result[id] = weight_at(args.weight_offset + k * args.weight_strides.z + column * args.weight_strides.w);
  }
}
