#version 450
// Reduces each row, or each part of a long one.

#define ARGUMENTS RowArguments
#include "common.glsl"
#include "int64.glsl"
#include "rows.glsl"

layout(constant_id = 1) const int kReduction = kSum;
// For the second pass over a long row, whose parts' results lie behind the result.
layout(constant_id = 2) const bool kReadsResult = false;

uvec2 identity() {
  if (kReduction == kSum) return uvec2(0);
  if (kReduction == kProduct) return uvec2(kIntegers ? 1u : floatBitsToUint(1.0), 0);
  if (kIntegers) return kReduction == kMaximum ? uvec2(0, 0x80000000u) : uvec2(~0u, 0x7fffffffu);
  return uvec2(kReduction == kMaximum ? 0xff800000u : 0x7f800000u, 0);
}

uvec2 term(Row row, int i) {
  if (!kReadsResult) return element(row, i);
  int at = row.input_offset + i;
  return kIntegers ? uvec2(result[2 * at], result[2 * at + 1]) : uvec2(result[at], 0);
}

void main() {
  Row row = shared_row();
  int length = row.exists ? min(args.size, args.whole_size - row.index % args.parts * args.size) : 0;
  uvec2 value = identity();
  for (int i = row.lane; i < length; i += args.lanes) value = combine(kReduction, kIntegers, value, term(row, i));
  value = combine_lanes(row, kReduction, kIntegers, value);
  if (!kIntegers && args.number != 1.0) value.x = floatBitsToUint(uintBitsToFloat(value.x) / args.number);
  if (row.exists && row.lane == 0) store(row, 0, value, kIntegers);
}
