#version 450
// A large matrix product or convolution on a GPU's matrix units, which multiply float16 and add in float32. A group
// has a square of the result, and brings the operands through shared memory a slab at a time. They lie in vectors.

#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require

#define ARGUMENTS ProductArguments
#include "common.glsl"
#include "exponentials.glsl"
#include "weights.glsl"
#include "epilogue.glsl"
#include "window.glsl"

layout(constant_id = 3) const int kSide = 16;
layout(constant_id = 4) const int kSubgroups = 4;

#define MATRIX(element, use) coopmat<element, gl_ScopeSubgroup, kSide, kSide, gl_MatrixUse##use>
const int kRowMajor = gl_CooperativeMatrixLayoutRowMajor;

const int kSlab = 32;
const int kAcross = kMatrixTile / kSide;
const int kEach = kAcross * kAcross / kSubgroups;
const int kMostEach = 8;
const int kLoads = kMatrixTile * kSlab / 4 / kGroupSize;
// In fours, with 16 bytes more so that rows fall in different banks.
const int kInputStride = kSlab / 4 + 2;
const int kWeightStride = kMatrixTile / 4 + 2;

shared uvec2 staged_inputs[kMatrixTile * kInputStride];
shared uvec2 staged_weights[kSlab * kWeightStride];
shared vec4 staged_sums[kMatrixTile * kMatrixTile / 4];

int local;
int column;
ivec3 start;
Corner corners[kLoads];
uvec2 next_inputs[kLoads];
uvec2 next_weights[kLoads];

uvec2 halves_of(vec4 x) { return uvec2(packHalf2x16(x.xy), packHalf2x16(x.zw)); }

void fetch_slab(int slab) {
  int slabs_in_tap = (args.depth + kSlab - 1) / kSlab;
  int taps = slab / slabs_in_tap;
  ivec2 tap = ivec2(taps / args.window.kernel.y, taps % args.window.kernel.y);
  int first = (slab - taps * slabs_in_tap) * kSlab;
  [[unroll]] for (int i = 0; i < kLoads; ++i) {
    int at = tap_offset(corners[i], tap);
    int k = first + 4 * (local % (kSlab / 4));
    next_inputs[i] = at >= 0 && k < args.depth ? halves_of(input_vectors[(start.x + at + k) >> 2]) : uvec2(0);
    k = first + (i * kGroupSize + local) / (kMatrixTile / 4);
    at = start.y + tap.x * args.weight_strides.x + tap.y * args.weight_strides.y + k * args.weight_strides.z + column;
    next_weights[i] = uvec2(0);
    if (k < args.depth && column < args.columns) {
      next_weights[i] = kWeightDtype == kFloat16 ? weight_pairs[at >> 2] : halves_of(four_weights_at(at));
    }
  }
}

void stage_slab() {
  [[unroll]] for (int i = 0; i < kLoads; ++i) {
    int id = i * kGroupSize + local;
    staged_inputs[id / (kSlab / 4) * kInputStride + id % (kSlab / 4)] = next_inputs[i];
    staged_weights[id / (kMatrixTile / 4) * kWeightStride + id % (kMatrixTile / 4)] = next_weights[i];
  }
}

// The first row and column of one of this subgroup's matrices.
ivec2 corner_of_matrix(int i) {
  int matrix = int(gl_SubgroupID) * kEach + i;
  return kSide * ivec2(matrix / kAcross, matrix % kAcross);
}

void main() {
  local = int(gl_LocalInvocationID.x);
  int row_tile = group_index() / args.blocks;
  int batch = row_tile / args.row_tiles;
  int first_row = (row_tile - batch * args.row_tiles) * kMatrixTile;
  column = (group_index() - row_tile * args.blocks) * kMatrixTile + 4 * (local % (kMatrixTile / 4));
  start = ivec3(args.input_offset, args.weight_offset, 0);
  for (int dim = args.batch_rank - 1, rest = batch; dim >= 0; rest /= args.batch[dim--].x) {
    start += rest % args.batch[dim].x * args.batch[dim].yzw;
  }
  [[unroll]] for (int i = 0; i < kLoads; ++i) {
    corners[i] = corner_of(min(first_row + (i * kGroupSize + local) / (kSlab / 4), args.rows - 1));
  }

  MATRIX(float, Accumulator) sums[kMostEach];
  [[unroll]] for (int i = 0; i < kEach; ++i) sums[i] = MATRIX(float, Accumulator)(0.0);
  int slabs = args.window.kernel.x * args.window.kernel.y * ((args.depth + kSlab - 1) / kSlab);
  fetch_slab(0);
  for (int slab = 0; slab < slabs; ++slab) {
    barrier();
    stage_slab();
    barrier();
    if (slab + 1 < slabs) fetch_slab(slab + 1);
    [[unroll]] for (int k = 0; k < kSlab; k += kSide) {
      [[unroll]] for (int i = 0; i < kEach; ++i) {
        ivec2 at = corner_of_matrix(i);
        MATRIX(float16_t, A) left;
        MATRIX(float16_t, B) right;
        coopMatLoad(left, staged_inputs, at.x * kInputStride + k / 4, kInputStride, kRowMajor);
        coopMatLoad(right, staged_weights, k * kWeightStride + at.y / 4, kWeightStride, kRowMajor);
        sums[i] = coopMatMulAdd(left, right, sums[i]);
      }
    }
  }
  [[unroll]] for (int i = 0; i < kEach; ++i) {
    ivec2 at = corner_of_matrix(i);
    coopMatStore(sums[i], staged_sums, (at.x * kMatrixTile + at.y) / 4, kMatrixTile / 4, kRowMajor);
  }
  barrier();

  if (column >= args.columns) return;
  vec4 biases = four_biases_at(batch * args.bias_batch_stride + column + ivec4(0, 1, 2, 3));
  for (int id = local; id < kMatrixTile * kMatrixTile / 4; id += kGroupSize) {
    int row = first_row + id / (kMatrixTile / 4);
    if (row < args.rows) finish_four(staged_sums[id] + biases, start.z + row * args.result_row_stride + column);
  }
}
