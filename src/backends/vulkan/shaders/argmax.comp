#version 450
// The position that comes first in the stable order of each row.

#define ARGUMENTS RowArguments
#include "common.glsl"
#include "int64.glsl"
#include "rows.glsl"

layout(constant_id = 1) const bool kDescending = true;

void main() {
  const uvec2 kLargest = uvec2(~0u, 0x7fffffffu);
  Row row = shared_row();
  uvec2 least = kLargest;
  int position = row.lane;
  for (int i = row.lane; row.exists && i < args.size; i += args.lanes) {
    uvec2 key = key_of(element(row, i), kDescending);
    if (is_below(key, least)) {
      least = key;
      position = i;
    }
  }
  bool is_least = combine_lanes(row, kMinimum, true, least) == least;
  uvec2 first = combine_lanes(row, kMinimum, true, is_least ? uvec2(position, 0) : kLargest);
  if (row.exists && row.lane == 0) store(row, 0, first, true);
}
