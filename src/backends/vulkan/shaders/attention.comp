#version 450
// Attention without a matrix of scores. A group takes a block of one head's queries through the keys, a tile at a time,
// and rescales what it has whenever a larger score turns up. An invocation has a few queries: four keys of each while
// it scores, and then a few columns of their results.
//
// If that makes too few groups, each takes only a part of the keys, and attention_join.comp adds the parts up.

#define ARGUMENTS AttentionArguments
#include "common.glsl"
#include "stored.glsl"
#include "attention.glsl"

layout(constant_id = 0) const int kRows = 1;
layout(constant_id = 1) const int kVectors = 1;
layout(constant_id = 2) const int kKeyDtype = kFloat32;
layout(constant_id = 3) const int kValueDtype = kFloat32;
layout(constant_id = 4) const int kMaskDtype = -1;  // Negative for none.
// Whether four neighbours along each operand's last dimension are one aligned vector.
layout(constant_id = 5) const bool kInVectors = false;

const int kMaxRows = 4;
const int kMaxVectors = 4;
const int kLanes = kAttentionKeys / 4;
const int kLines = kGroupSize / kLanes;
const int kStagedVectors = 8;  // Of each key at a time.

STORED(FIRST, query, kFloat32)
STORED(SECOND, key, kKeyDtype)
STORED(THIRD, value, kValueDtype)
FOURTH readonly buffer Mask { uint mask[]; };
FIFTH readonly buffer Scale { float scales[]; };
SIXTH readonly buffer Count { int counts[]; };

// Keys, and then the queries' weights. Each row has one vector more, so that neighbours fall in different banks.
shared vec4 staged[kAttentionKeys * (kStagedVectors + 1)];
shared float of_lanes[kMaxRows * kGroupSize];
shared ivec2 query_starts[kMaxRows * kLines];  // In the queries and in the mask.
shared int visible_ends[kMaxRows * kLines];

int local;
int lane;
int line;
int first_query;
int count;
ivec2 head_start;  // In the keys and in the values.

int row_of(int r) { return r * kLines + line; }
bool exists(int r) { return first_query + row_of(r) < args.queries; }

#define FOUR_OF(name, start, step, first, size)                                                             \
  (kInVectors ? four_##name##s_at(start + first)                                                            \
              : vec4(name##_at(start + first * step), first + 1 < size ? name##_at(start + (first + 1) * step) : 0.0, \
                     first + 2 < size ? name##_at(start + (first + 2) * step) : 0.0,                        \
                     first + 3 < size ? name##_at(start + (first + 3) * step) : 0.0))

bool is_flag_set(int at) { return (mask[at >> 2] >> 8 * (at & 3) & 0xffu) != 0u; }

int causal_end(int query) {
  if (args.later_keys == kHidesNone) return count;
  return clamp(query % args.positions + 1 + (args.queries_are_last != 0 ? count - args.positions : 0), 0, count);
}

void find_queries(int head) {
  if (local < kRows * kLines) {
    ivec2 at = args.offsets.xw;
    int rest = head * args.queries + min(first_query + local, args.queries - 1);
    for (int dim = args.query_rank - 1; dim >= 0; rest /= args.query_dims[dim--].x) {
      at += rest % args.query_dims[dim].x * args.query_dims[dim].yz;
    }
    query_starts[local] = at;
    visible_ends[local] = 0;
  }
  head_start = args.offsets.yz;
  for (int dim = args.head_rank - 1, rest = head; dim >= 0; rest /= args.head_dims[dim--].x) {
    head_start += rest % args.head_dims[dim].x * args.head_dims[dim].yz;
  }
  barrier();
}

bool has_own_mask(int row) { return row == 0 || query_starts[row].y != query_starts[max(row - 1, 0)].y; }

// No query of the block sees a key from there on. A NaN that is hidden still spreads in PyTorch, so only a cache's
// spare room is passed over, and what PyTorch's own blocks of 512 pass over.
int end_of_keys() {
  int rows = min(kRows * kLines, args.queries - first_query);
  int end = 1;
  for (int row = 0; row < rows; ++row) end = max(end, causal_end(first_query + row));
  if (args.skips_hidden == 0) return args.later_keys == kReplaces ? min((end + 511) / 512 * 512, count) : count;
  if (kMaskDtype >= 0) {
    for (int row = 0; row < rows; ++row) {
      if (!has_own_mask(row)) continue;
      int seen = 0;
      for (int key = local; key < end; key += kGroupSize) {
        int at = query_starts[row].y + key * args.steps.w;
        bool is_seen = kMaskDtype == kBool ? is_flag_set(at) : order_of(uintBitsToFloat(mask[at])) > order_of(-1e37);
        if (is_seen) seen = key + 1;
      }
      if (seen > 0) atomicMax(visible_ends[row], seen);
    }
    barrier();
    int seen = 1;
    for (int row = 0; row < rows; ++row) {
      if (has_own_mask(row)) seen = max(seen, visible_ends[row] == 0 ? end : visible_ends[row]);
    }
    end = seen;
  }
  return count - end <= 64 ? count : end;
}

float hidden(int how, float score) {
  return how == kReplaces || order_of(score) < order_of(INFINITY) ? -INFINITY : NAN;
}

float masked(float score, int r, int key, int visible, int end) {
  if (key >= end) return -INFINITY;
  if (key >= visible) score = hidden(args.later_keys, score);
  if (kMaskDtype < 0) return score;
  int at = query_starts[row_of(r)].y + key * args.steps.w;
  if (kMaskDtype != kBool) return score + uintBitsToFloat(mask[at]);
  return is_flag_set(at) ? score : hidden(args.masking, score);
}

vec4 scores[kMaxRows];

// An invocation's keys are `kLanes` apart.
void score_tile(int first_key, int end) {
  [[unroll]] for (int r = 0; r < kRows; ++r) scores[r] = vec4(0);
  for (int first = 0; first < args.depth; first += 4 * kStagedVectors) {
    barrier();
    [[unroll]] for (int i = 0; i < kAttentionKeys * kStagedVectors / kGroupSize; ++i) {
      int key = (i * kGroupSize + local) / kStagedVectors;
      int vector = local % kStagedVectors;
      int start = head_start.x + min(first_key + key, end - 1) * args.key_stride;
      int k = min(first + 4 * vector, (args.depth - 1) & ~3);
      staged[key * (kStagedVectors + 1) + vector] = FOUR_OF(key, start, args.steps.y, k, args.depth);
    }
    barrier();
    [[unroll]] for (int vector = 0; vector < kStagedVectors; ++vector) {
      int k = first + 4 * vector;
      if (k >= args.depth || !exists(0)) continue;
      const int kApart = kLanes * (kStagedVectors + 1);
      int at = lane * (kStagedVectors + 1) + vector;
      mat4 keys = transpose(mat4(staged[at], staged[at + kApart], staged[at + 2 * kApart], staged[at + 3 * kApart]));
      [[unroll]] for (int r = 0; r < kRows; ++r) {
        int start = query_starts[row_of(r)].x;
        vec4 q = FOUR_OF(query, start, args.steps.x, k, args.depth);
        scores[r] = scores[r] + q.x * keys[0] + q.y * keys[1] + q.z * keys[2] + q.w * keys[3];
      }
    }
  }
}

float peaks[kMaxRows];
float totals[kMaxRows];  // Of this invocation's keys.
vec4 sums[kMaxRows * kMaxVectors];

void weigh_tile(int first_key, int end) {
  float scale = args.scale.offset < 0 ? intBitsToFloat(args.scale.bits) : scales[args.scale.offset];
  [[unroll]] for (int r = 0; r < kRows; ++r) {
    ivec4 keys = first_key + lane + kLanes * ivec4(0, 1, 2, 3);
    int visible = causal_end(first_query + row_of(r));
    vec4 s = scores[r] * scale;
    s = vec4(masked(s.x, r, keys.x, visible, end), masked(s.y, r, keys.y, visible, end),
             masked(s.z, r, keys.z, visible, end), masked(s.w, r, keys.w, visible, end));
    scores[r] = s;
    of_lanes[row_of(r) * kLanes + lane] = max(max(s.x, s.y), max(s.z, s.w));
  }
  barrier();
  [[unroll]] for (int r = 0; r < kRows; ++r) {
    float peak = peaks[r];
    [[unroll]] for (int i = 0; i < kLanes; ++i) peak = max(peak, of_lanes[row_of(r) * kLanes + i]);
    float factor = weight_of(peaks[r], peak);
    vec4 s = scores[r];
    vec4 weights = vec4(weight_of(s.x, peak), weight_of(s.y, peak), weight_of(s.z, peak), weight_of(s.w, peak));
    peaks[r] = peak;
    totals[r] = totals[r] * factor + (weights.x + weights.y + weights.z + weights.w);
    [[unroll]] for (int v = 0; v < kVectors; ++v) sums[r * kVectors + v] *= factor;
    staged[row_of(r) * (kLanes + 1) + lane] = weights;
  }
  barrier();
}

vec4 values_of(int key, int column, int end) {
  int start = head_start.y + min(key, end - 1) * args.value_stride;
  return mix(vec4(0), FOUR_OF(value, start, args.steps.z, column, args.width), bvec4(key < end));
}

void add_values(int first_key, int end) {
  [[unroll]] for (int v = 0; v < kVectors; ++v) {
    int column = 4 * (v * kLanes + lane);
    if (!exists(0) || column >= args.width) continue;
    for (int i = 0; i < kLanes; ++i) {
      int key = first_key + i;
      mat4 values = mat4(values_of(key, column, end), values_of(key + kLanes, column, end),
                         values_of(key + 2 * kLanes, column, end), values_of(key + 3 * kLanes, column, end));
      [[unroll]] for (int r = 0; r < kRows; ++r) {
        vec4 w = staged[row_of(r) * (kLanes + 1) + i];
        int at = r * kVectors + v;
        sums[at] = sums[at] + w.x * values[0] + w.y * values[1] + w.z * values[2] + w.w * values[3];
      }
    }
  }
}

void store_results(int head, int part) {
  barrier();
  [[unroll]] for (int r = 0; r < kRows; ++r) of_lanes[row_of(r) * kLanes + lane] = totals[r];
  barrier();
  [[unroll]] for (int r = 0; r < kRows; ++r) {
    if (!exists(r)) continue;
    float total = 0.0;
    [[unroll]] for (int i = 0; i < kLanes; ++i) total += of_lanes[row_of(r) * kLanes + i];
    int query = head * args.queries + first_query + row_of(r);
    int start = args.parts == 1 ? query * args.width : start_of_part(query, part);
    if (args.parts > 1 && lane == 0) {
      result[start + args.width] = peaks[r];
      result[start + args.width + 1] = total;
    }
    [[unroll]] for (int v = 0; v < kVectors; ++v) {
      int column = 4 * (v * kLanes + lane);
      vec4 x = sums[r * kVectors + v] * (args.parts == 1 ? inverse_of(total) : 1.0);
      [[unroll]] for (int i = 0; i < 4; ++i) {
        if (column + i < args.width) result[start + column + i] = component(x, i);
      }
    }
  }
}

void main() {
  local = int(gl_LocalInvocationID.x);
  lane = local % kLanes;
  line = local / kLanes;
  int part = group_index() % args.parts;
  int block = group_index() / args.parts;
  int head = block / args.blocks;
  first_query = (block - head * args.blocks) * kRows * kLines;
  count = clamp(args.count.offset < 0 ? args.count.bits : counts[2 * args.count.offset], 1, args.capacity);
  find_queries(head);
  int end = end_of_keys();
  int share = ((end + args.parts - 1) / args.parts + kAttentionKeys - 1) / kAttentionKeys * kAttentionKeys;
  end = min(end, (part + 1) * share);

  [[unroll]] for (int r = 0; r < kRows; ++r) {
    peaks[r] = -INFINITY;
    totals[r] = 0.0;
    [[unroll]] for (int v = 0; v < kVectors; ++v) sums[r * kVectors + v] = vec4(0);
  }
  for (int first_key = part * share; first_key < end; first_key += kAttentionKeys) {
    score_tile(first_key, end);
    weigh_tile(first_key, end);
    add_values(first_key, end);
  }
  store_results(head, part);
}
