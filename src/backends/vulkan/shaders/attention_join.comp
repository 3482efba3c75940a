#version 450
// Adds up the parts that attention.comp has left, with an invocation for each element.

#define ARGUMENTS AttentionArguments
#include "common.glsl"
#include "attention.glsl"

void main() {
  int id = invocation_index();
  if (id >= args.elements) return;
  int query = id / args.width;
  float peak = -INFINITY;
  for (int part = 0; part < args.parts; ++part) peak = max(peak, result[start_of_part(query, part) + args.width]);
  vec2 sums = vec2(0);
  for (int part = 0; part < args.parts; ++part) {
    int start = start_of_part(query, part);
    sums += weight_of(result[start + args.width], peak) *
            vec2(result[start + id - query * args.width], result[start + args.width + 1]);
  }
  result[id] = sums.x * inverse_of(sums.y);
}
