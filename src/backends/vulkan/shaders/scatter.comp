#version 450
// Each invocation goes along the axis, so that repeated indices apply in order.

#define ARGUMENTS MoveArguments
#include "common.glsl"
#include "int64.glsl"
#include "elements.glsl"

layout(constant_id = 1) const int kReduction = -1;  // Negative to replace.

void main() {
  int id = invocation_index();
  if (id >= args.count) return;
  ivec3 at = offsets_of(id);
  for (int i = 0; i < args.size; ++i) {
    int along = indexed_offset(at.z + i * args.index_step);
    int to = along < 0 ? -1 : at.y + along;
    log_element(id * args.size + i, to);
    if (to < 0) continue;
    uvec2 value = load(at.x + i * args.source_step);
    if (kReduction >= 0) {
      uvec2 old = kBytes == 8 ? uvec2(result[2 * to], result[2 * to + 1]) : uvec2(result[to], 0);
      value = combine(kReduction, kBytes == 8, old, value);
    }
    store(to, value);
  }
}
