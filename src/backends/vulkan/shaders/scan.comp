#version 450
// Cumulative reductions, with an invocation for each row.

#define ARGUMENTS RowArguments
#include "common.glsl"
#include "int64.glsl"
#include "rows.glsl"

layout(constant_id = 1) const int kReduction = kSum;

void main() {
  Row row = row_at(invocation_index());
  if (!row.exists) return;
  uvec2 running = element(row, 0);
  // PyTorch adds in double. Keeping what each addition rounds off comes as close.
  precise float lost = 0.0;
  store(row, 0, running, kIntegers);
  for (int i = 1; i < args.size; ++i) {
    uvec2 next = element(row, i);
    if (kIntegers || kReduction != kSum) {
      running = combine(kReduction, kIntegers, running, next);
      store(row, i, running, kIntegers);
      continue;
    }
    float a = uintBitsToFloat(running.x);
    float b = uintBitsToFloat(next.x);
    precise float sum = a + b;
    lost = is_finite(sum) ? lost + (abs(a) >= abs(b) ? (a - sum) + b : (b - sum) + a) : 0.0;
    running.x = floatBitsToUint(sum);
    store(row, i, uvec2(floatBitsToUint(sum + lost), 0), false);
  }
}
