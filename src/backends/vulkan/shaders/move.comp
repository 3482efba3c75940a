#version 450
// A strided copy, a gather, or the numbers from 0.

#define ARGUMENTS MoveArguments
#include "common.glsl"
#include "elements.glsl"

layout(constant_id = 1) const int kMode = kCopy;

void main() {
  int id = invocation_index();
  if (id >= args.count) return;
  ivec3 at = offsets_of(id);
  if (kMode == kCount) {
    store(at.y, uvec2(id, 0));
    return;
  }
  int along = kMode == kGather ? indexed_offset(at.z) : 0;
  log_element(id, at.y);
  if (along >= 0) store(at.y, load(at.x + along));
}
