// Elements of any size, moved from the first buffer to the result at the positions in the second.

layout(constant_id = 0) const int kBytes = 4;
layout(constant_id = 2) const bool kLogs = false;

RESULT buffer Result { uint result[]; };
FIRST readonly buffer First { uint source[]; };
SECOND readonly buffer Second { uvec2 indices[]; };
THIRD writeonly buffer Flag { uint has_failed; };
FOURTH writeonly buffer Log { uint undo_log[]; };

uvec2 load(int at) {
  int byte = at * kBytes;
  return uvec2(source[byte >> 2] >> 8 * (byte & 3), kBytes == 8 ? source[2 * at + 1] : 0u);
}

// Before a write to the state. See memory/undo_log.h.
void log_element(int entry, int at) {
  if (!kLogs) return;
  int start = entry * (kBytes == 8 ? 4 : 2);
  int byte = max(at, 0) * kBytes;
  undo_log[start] = uint(at);
  undo_log[start + 1] = result[byte >> 2] >> 8 * (byte & 3);
  if (kBytes == 8) undo_log[start + 2] = result[(byte >> 2) + 1];
}

void store(int at, uvec2 bits) {
  int byte = at * kBytes;
  if (kBytes < 4) {
    // Other invocations write the rest of the word.
    uint mask = (kBytes == 1 ? 0xffu : 0xffffu) << 8 * (byte & 3);
    atomicAnd(result[byte >> 2], ~mask);
    atomicOr(result[byte >> 2], bits.x << 8 * (byte & 3) & mask);
    return;
  }
  result[byte >> 2] = bits.x;
  if (kBytes == 8) result[2 * at + 1] = bits.y;
}

// In the source, the result and the index.
ivec3 offsets_of(int position) {
  ivec3 at = ivec3(args.source_offset, args.result_offset, args.index_offset);
  uint rest = uint(position);
  for (int dim = args.rank - 1; dim > 0; --dim) {
    uint outer = rest / uint(args.dims[dim].x);
    at += int(rest - outer * uint(args.dims[dim].x)) * args.dims[dim].yzw;
    rest = outer;
  }
  return at + int(rest) * args.dims[0].yzw;
}

// Negative if it is out of range.
int indexed_offset(int at) {
  uvec2 index = indices[at];
  if (index.y == 0u && index.x < uint(args.axis_size)) return int(index.x) * args.axis_stride;
  has_failed = 1u;
  return -1;
}
