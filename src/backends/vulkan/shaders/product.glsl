// The body of a product. `factors` is the type of four numbers that it multiplies.

#define ARGUMENTS ProductArguments
#include "common.glsl"
#include "exponentials.glsl"
#include "weights.glsl"
#include "epilogue.glsl"
#include "window.glsl"
#include "tiles.glsl"

layout(constant_id = 8) const bool kHasPadding = true;
// If it is not 0, the sums are made of runs of so many steps, so that their rounding error grows slowly.
layout(constant_id = 9) const int kStepsInRun = 0;

factors run[kMaxRows * kMaxVectors];
int steps = 0;

void end_run() {
  [[unroll]] for (int i = 0; i < kRows * kVectors; ++i) {
    sums[i] = kStepsInRun == 0 ? vec4(run[i]) : sums[i] + vec4(run[i]);
    run[i] = factors(0);
  }
}

void count_step() {
  if (kStepsInRun != 0 && (++steps & kStepsInRun - 1) == 0) end_run();
}

factors weights_at(int at, int vector) {
  if (kColumnsInVectors) return factors(four_weights_at(at + first_column_of(vector)));
  ivec4 each = at + columns_of(vector) * args.weight_strides.w;
  return factors(weight_at(each.x), weight_at(each.y), weight_at(each.z), weight_at(each.w));
}

void main() {
  start_tile();
  if (kSplits == 1 && !tile.exists) return;
  [[unroll]] for (int i = 0; i < kRows * kVectors; ++i) run[i] = factors(0);
  Corner corners[kMaxRows];
  [[unroll]] for (int r = 0; r < kRows; ++r) corners[r] = corner_of(min(tile.first_row + r, args.rows - 1));

  int input_step = args.window.strides.w;
  int weight_step = args.weight_strides.z;
  int depth = args.depth;
  for (int down = 0; down < args.window.kernel.x; ++down) {
    for (int across = 0; across < args.window.kernel.y; ++across) {
      int at[kMaxRows];
      bool is_inside[kMaxRows];
      [[unroll]] for (int r = 0; r < kRows; ++r) {
        int tap = tap_offset(corners[r], ivec2(down, across));
        is_inside[r] = !kHasPadding || tap >= 0;
        at[r] = tile.start.x + max(tap, 0);
      }
      int weights = tile.start.y + down * args.weight_strides.x + across * args.weight_strides.y;
      for (int k = 4 * tile.split; k + 4 <= depth; k += 4 * kSplits) {
        factors w[4 * kMaxVectors];
        [[unroll]] for (int i = 0; i < 4 * kVectors; ++i) w[i] = weights_at(weights + (k + i % 4) * weight_step, i / 4);
        [[unroll]] for (int r = 0; r < kRows; ++r) {
          factors x = factors(mix(vec4(0), four_inputs_at(at[r] + k * input_step), bvec4(is_inside[r])));
          [[unroll]] for (int v = 0; v < kVectors; ++v) {
            int i = r * kVectors + v;
            run[i] = run[i] + x.x * w[4 * v] + x.y * w[4 * v + 1] + x.z * w[4 * v + 2] + x.w * w[4 * v + 3];
          }
        }
        count_step();
      }
      for (int k = depth / 4 * 4 + tile.split; !kInputInVectors && k < depth; k += kSplits) {
        [[unroll]] for (int v = 0; v < kVectors; ++v) {
          factors w = weights_at(weights + k * weight_step, v);
          [[unroll]] for (int r = 0; r < kRows; ++r) {
            run[r * kVectors + v] += factors(mix(0.0, inputs[at[r] + k * input_step], is_inside[r])) * w;
          }
        }
        count_step();
      }
    }
  }
  end_run();
  finish_tile();
}
