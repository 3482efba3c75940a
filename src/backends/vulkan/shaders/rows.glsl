// Rows of floats or of int64, each shared by `args.lanes` invocations. They meet in shared memory, and no size of
// subgroup is assumed.

layout(constant_id = 0) const bool kIntegers = false;

RESULT buffer Result { uint result[]; };
FIRST readonly buffer Inputs { uint inputs[]; };

struct Row {
  bool exists;
  int index;
  int lane;
  int lane_step;  // Between the group's invocations that share the row.
  int input_offset;
  int result_offset;
};

Row row_at(int index) {
  ivec2 at = ivec2(args.input_offset, args.result_offset);
  int rest = min(index, args.rows - 1);
  for (int dim = args.rank - 1; dim >= 0; rest /= args.dims[dim--].x) at += rest % args.dims[dim].x * args.dims[dim].yz;
  return Row(index < args.rows, index, 0, 1, at.x, at.y);
}

// Neighbouring invocations read neighbouring elements.
Row shared_row() {
  int local = int(gl_LocalInvocationID.x);
  int rows = kGroupSize / args.lanes;
  bool across = args.rows_are_adjacent != 0;
  Row row = row_at(group_index() * rows + (across ? local % rows : local / args.lanes));
  row.lane = across ? local / rows : local % args.lanes;
  row.lane_step = across ? rows : 1;
  return row;
}

uvec2 element(Row row, int i) {
  int at = row.input_offset + i * args.input_step;
  return kIntegers ? uvec2(inputs[2 * at], inputs[2 * at + 1]) : uvec2(inputs[at], 0);
}

void store(Row row, int i, uvec2 value, bool is_integer) {
  int at = row.result_offset + i * args.result_step;
  if (is_integer) {
    result[2 * at] = value.x;
    result[2 * at + 1] = value.y;
  } else {
    result[at] = value.x;
  }
}

// An integer that rises in the order of a sort.
uvec2 key_of(uvec2 value, bool descending) {
  uvec2 key = kIntegers ? value : widen(order_of(uintBitsToFloat(value.x)));
  return descending ? ~key : key;
}

shared uvec2 partials[kGroupSize];

// Every invocation of the group must call this, and each gets its row's result.
uvec2 combine_lanes(Row row, int reduction, bool are_integers, uvec2 value) {
  int local = int(gl_LocalInvocationID.x);
  barrier();
  partials[local] = value;
  barrier();
  for (int apart = args.lanes / 2; apart > 0; apart /= 2) {
    if (row.lane < apart) {
      partials[local] = combine(reduction, are_integers, partials[local], partials[local + apart * row.lane_step]);
    }
    barrier();
  }
  return partials[local - row.lane * row.lane_step];
}

float number(Row row, int i) { return uintBitsToFloat(element(row, i).x); }

void store_number(Row row, int i, float x) { store(row, i, uvec2(floatBitsToUint(x), 0), false); }

// The same for a sum or a maximum of floats.
float over_row(Row row, int reduction, float x) {
#ifdef SUBGROUPS
  // Only where the group has one row, since nothing says which invocations make a subgroup.
  if (args.lanes == kGroupSize) {
    if (reduction == kSum) {
      x = subgroupAdd(x);
    } else {
      int order = subgroupMax(order_of(x));
      x = with_sign(intBitsToFloat(abs(order)), order < 0);
    }
    barrier();
    if (subgroupElect()) partials[gl_SubgroupID].x = floatBitsToUint(x);
    barrier();
    uvec2 whole = uvec2(partials[0].x, 0);
    for (uint i = 1; i < gl_NumSubgroups; ++i) whole = combine(reduction, false, whole, partials[i]);
    return uintBitsToFloat(whole.x);
  }
#endif
  return uintBitsToFloat(combine_lanes(row, reduction, false, uvec2(floatBitsToUint(x), 0)).x);
}
