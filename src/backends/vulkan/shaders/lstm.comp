#version 450
// One step of an LSTM. Some invocations share each cell's sums. After the steps' h, the result has c and then the
// first h.

#define ARGUMENTS LstmArguments
#include "common.glsl"
#include "exponentials.glsl"
#include "weights.glsl"

layout(constant_id = 1) const int kSplits = 1;
const int kCells = kGroupSize / kSplits;

RESULT buffer Result { float result[]; };

shared vec4 split_sums[kGroupSize];

void main() {
  int local = int(gl_LocalInvocationID.x);
  int state_size = args.batch * args.hidden;
  bool is_owner = group_index() * kCells + local < state_size && local < kCells;
  int id = min(group_index() * kCells + local % kCells, state_size - 1);
  int item = id / args.hidden;
  ivec4 gates = id % args.hidden + args.hidden * ivec4(0, 1, 2, 3);
  int step = args.reverse != 0 ? args.steps - 1 - piece.round : piece.round;
  int previous = piece.round == 0 ? args.steps + 1 : args.reverse != 0 ? step + 1 : step - 1;

  vec4 sums = vec4(0);
  for (int k = local / kCells; k < args.hidden; k += kSplits) {
    ivec4 at = args.weight_offset + k * args.weight_strides.x + gates * args.weight_strides.y;
    float h = result[previous * state_size + item * args.hidden + k];
    sums += h * vec4(weight_at(at.x), weight_at(at.y), weight_at(at.z), weight_at(at.w));
  }
  if (kSplits > 1) {
    split_sums[local] = sums;
    barrier();
  }
  if (!is_owner) return;
  for (int split = 1; split < kSplits; ++split) sums += split_sums[split * kCells + local];
  ivec4 at = args.gate_offset + step * args.gate_strides.x + item * args.gate_strides.y + gates * args.gate_strides.z;
  sums += vec4(inputs[at.x], inputs[at.y], inputs[at.z], inputs[at.w]);

  float cell = sigmoid(sums.y) * result[args.steps * state_size + id] + sigmoid(sums.x) * tanh_of(sums.z);
  result[args.steps * state_size + id] = cell;
  result[step * state_size + id] = sigmoid(sums.w) * tanh_of(cell);
}
