#version 450
// Sorts short rows: each invocation counts the elements that come before its own.

#define ARGUMENTS RowArguments
#include "common.glsl"
#include "int64.glsl"
#include "rows.glsl"

layout(constant_id = 1) const bool kDescending = true;

void main() {
  int position = invocation_index() % args.size;
  Row row = row_at(invocation_index() / args.size);
  if (!row.exists) return;
  uvec2 own = key_of(element(row, position), kDescending);
  int rank = 0;
  for (int i = 0; i < args.size; ++i) {
    uvec2 key = key_of(element(row, i), kDescending);
    rank += int(is_below(key, own) || (key == own && i < position));
  }
  if (rank < args.chosen) store(row, rank, uvec2(position, 0), true);
}
