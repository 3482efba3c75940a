#version 450
// Joins up to three tensors of 4-byte elements, as padding does, with an invocation for each element.

#define ARGUMENTS ConcatArguments
#include "common.glsl"

RESULT writeonly buffer Result { uint result[]; };
FIRST readonly buffer First { uint first[]; };
SECOND readonly buffer Second { uint second[]; };
THIRD readonly buffer Third { uint third[]; };

void main() {
  int id = invocation_index();
  if (id >= args.count) return;
  ivec3 at = args.offsets.xyz;
  int along = 0;
  for (int dim = args.rank - 1, rest = id; dim >= 0; rest /= args.dims[dim--].x) {
    int index = rest % args.dims[dim].x;
    if (dim == args.axis) along = index;
    at += (dim == args.axis ? index - args.starts.xyz : ivec3(index)) * args.dims[dim].yzw;
  }
  if (along < args.starts.y) {
    result[id] = first[at.x];
  } else if (along < args.starts.z) {
    result[id] = second[at.y];
  } else {
    result[id] = third[at.z];
  }
}
