#version 450
// Rotary position embedding, with an invocation for each pair.

#define ARGUMENTS RotaryArguments
#include "common.glsl"

RESULT writeonly buffer Result { float result[]; };
FIRST readonly buffer Inputs { float inputs[]; };
SECOND readonly buffer Cosines { float cosines[]; };
THIRD readonly buffer Sines { float sines[]; };

void main() {
  int id = invocation_index();
  if (id >= args.count) return;
  int row = id / args.pairs;
  int pair = id - row * args.pairs;
  ivec3 at = args.offsets.xyz + pair * args.steps.xyz;
  for (int dim = args.rank - 1, rest = row; dim >= 0; rest /= args.dims[dim--].x) {
    at += rest % args.dims[dim].x * args.dims[dim].yzw;
  }
  ivec3 other = at + args.partners.xyz;
  int to = 2 * row * args.pairs + pair * args.steps.w;
  result[to] = inputs[at.x] * cosines[at.y] - inputs[other.x] * sines[at.z];
  result[to + args.partners.w] = inputs[at.x] * sines[other.z] + inputs[other.x] * cosines[other.y];
}
