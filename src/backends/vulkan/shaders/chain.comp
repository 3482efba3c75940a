#version 450
// Fused elementwise steps. For a large tensor they are constants of the pipeline, and the driver unrolls them into
// straight code. For a small one they are interpreted, so that a few pipelines serve all.

#define ARGUMENTS ChainArguments
#include "common.glsl"
#include "int64.glsl"
#include "dtypes.glsl"
#include "exponentials.glsl"
#include "angles.glsl"
#include "division.glsl"

layout(constant_id = 0) const int kFamilies = 0;
layout(constant_id = 1) const int kFixedStepCount = 0;  // 0 to interpret.
layout(constant_id = 2) const int kFixedRank = 0;
layout(constant_id = 3) const int kFixedTensorDtypes = 0;
layout(constant_id = 4) const int kStep0 = 0;
layout(constant_id = 5) const int kStep1 = 0;
layout(constant_id = 6) const int kStep2 = 0;
layout(constant_id = 7) const int kStep3 = 0;
layout(constant_id = 8) const int kStep4 = 0;
layout(constant_id = 9) const int kStep5 = 0;
layout(constant_id = 10) const int kStep6 = 0;
layout(constant_id = 11) const int kStep7 = 0;
layout(constant_id = 12) const int kStep8 = 0;
layout(constant_id = 13) const int kStep9 = 0;
layout(constant_id = 14) const int kStep10 = 0;
layout(constant_id = 15) const int kStep11 = 0;
const bool kIsFixed = kFixedStepCount > 0;

RESULT writeonly buffer Result { uint result[]; };
FIRST readonly buffer First { uint first[]; };
SECOND readonly buffer Second { uint second[]; };
THIRD readonly buffer Third { uint third[]; };
FOURTH writeonly buffer Flag { uint has_failed; };

const int kNoTensor = 8;  // In place of a dtype.

uvec2 values[kFirstScalarSource];

int step_at(int i) {
  if (!kIsFixed) return component(args.steps[i / 4], i % 4);
  if (i < 4) return component(ivec4(kStep0, kStep1, kStep2, kStep3), i);
  if (i < 8) return component(ivec4(kStep4, kStep5, kStep6, kStep7), i - 4);
  return component(ivec4(kStep8, kStep9, kStep10, kStep11), i - 8);
}

int field(int bits, int from, int count) { return bits >> from & ((1 << count) - 1); }

uint word_at(int tensor, int at) { return tensor == 0 ? first[at] : tensor == 1 ? second[at] : third[at]; }

uvec2 load(int tensor, int at) {
  int dtype = field(kIsFixed ? kFixedTensorDtypes : args.tensor_dtypes, 4 * tensor, 4);
  if (dtype == kNoTensor) return uvec2(0);
  int byte = at * bytes_of(dtype);
  uint high = bytes_of(dtype) == 8 ? word_at(tensor, (byte >> 2) + 1) : 0u;
  return decode(dtype, uvec2(word_at(tensor, byte >> 2) >> 8 * (byte & 3), high));
}

uvec2 source(int index) {
  if (index < kFirstScalarSource) return values[index];
  int i = index - kFirstScalarSource;
  ivec4 pair = args.scalars[i / 2];
  return decode(component(args.scalar_dtypes[i / 4], i % 4), uvec2(i % 2 == 0 ? pair.xy : pair.zw));
}

bool has(int family) { return (kFamilies & family) != 0; }

float root_of(float x) { return has_sign(x) && !is_zero(x) ? NAN : is_finite(x) && !is_zero(x) ? sqrt(x) : x; }

float float_step(int op, float a, float b) {
  if (op == kAdd || op == kSub || op == kMul) {
    precise float result = op == kAdd ? a + b : op == kSub ? a - b : a * b;
    return result;
  }
  if (op == kDiv) return quotient_of(a, b);
  if (op == kMax) return maximum(a, b);
  if (op == kMin) return minimum(a, b);
  if (op == kNeg || op == kAbs) return with_sign(a, op == kNeg && !has_sign(a));
  if (op == kSign) return is_zero(a) || is_nan(a) ? 0.0 : with_sign(1.0, has_sign(a));
  if (op >= kFloor && op <= kTrunc) {
    return with_sign(op == kFloor ? floor(a) : op == kCeil ? ceil(a) : op == kRound ? roundEven(a) : trunc(a), has_sign(a));
  }
  if (op == kSqrt) return root_of(a);
  if (has(kWithExponentials)) {
    if (op == kExp) return exp_of(a);
    if (op == kExpm1) return expm1_of(a);
    if (op == kLog) return log_of(a);
    if (op == kLog1p) return log1p_of(a);
    if (op == kLog2) return log2_of(a);
    if (op == kLog10) return log10_of(a);
    if (op == kSinh) return sinh_of(a);
    if (op == kCosh) return cosh_of(a);
    if (op == kErf) return erf_of(a);
    if (op == kPow) return power(a, b);
    if (op >= kTanh && op <= kHardswish) return activate(op, a);
  }
  if (has(kWithAngles)) {
    if (op >= kSin && op <= kTan) {
      vec2 pair = sine_and_cosine(a);
      return op == kSin ? pair.x : op == kCos ? pair.y : pair.x / pair.y;
    }
    if (op == kHypot) return hypotenuse(a, b);
    if (op == kAtan2 || (op >= kAsin && op <= kAtan)) {
      float other = root_of((1.0 - a) * (1.0 + a));
      return angle_of(op == kAcos ? other : a, op == kAsin ? other : op == kAcos ? a : op == kAtan ? 1.0 : b);
    }
  }
  if (has(kWithLongDivision) && op >= kFloorDiv && op <= kFmod) return long_division(op, a, b);
  return a;
}

uvec2 fail() {
  has_failed = 1u;
  return uvec2(0);
}

uvec2 integer_step(int op, uvec2 a, uvec2 b) {
  if (op == kAdd) return add(a, b);
  if (op == kSub) return subtract(a, b);
  if (op == kMul) return multiply(a, b);
  if (op == kMax || op == kMin) return is_below(a, b) == (op == kMax) ? b : a;
  if (op == kNeg) return negate(a);
  if (op == kAbs) return absolute(a);
  if (op == kSign) return widen(is_negative(a) ? -1 : int(a != uvec2(0)));
  if (op >= kAnd && op <= kXor) return op == kAnd ? a & b : op == kOr ? a | b : a ^ b;
  bool is_short = b.y == 0u && b.x < 64u;
  if (op == kShiftLeft) return is_short ? shift_left(a, b.x) : uvec2(0);
  if (op == kShiftRight) return shift_right(a, is_short ? b.x : 63u, is_negative(a));
  if (op == kWrapIndex) {
    uvec2 wrapped = is_negative(a) ? add(a, b) : a;
    if (is_negative(wrapped) || !is_below(wrapped, b)) return fail();
    return wrapped;
  }
  if (has(kWithLongDivision)) {
    if (op == kPow) return power(a, b);
    if (op >= kDiv && op <= kFmod) {
      if (b == uvec2(0)) return fail();
      uvec4 both = divide(a, b);
      bool wraps = (op == kFloorDiv || op == kRemainder) && both.zw != uvec2(0) && is_negative(both.zw) != is_negative(b);
      return op <= kFloorDiv ? subtract(both.xy, uvec2(wraps, 0)) : add(both.zw, wraps ? b : uvec2(0));
    }
  }
  return a;
}

uvec2 run_step(int step) {
  int op = field(step, 0, 6);
  int dtype = field(step, 6, 4);
  bool has_floats = is_floating(field(step, 10, 4));
  uvec2 a = source(field(step, 14, 6));
  uvec2 b = source(field(step, 20, 6));
  if (op == kSelect) return a.x != 0u ? b : source(field(step, 26, 6));
  float x = uintBitsToFloat(a.x);
  float y = uintBitsToFloat(b.x);
  if (op >= kEqual) {
    if (has_floats && (is_nan(x) || is_nan(y))) return uvec2(op == kNotEqual, 0);
    bool less = has_floats ? order_of(x) < order_of(y) : is_below(a, b);
    bool same = has_floats ? order_of(x) == order_of(y) : a == b;
    return uvec2(op == kEqual ? same : op == kNotEqual ? !same : less || (op == kLessEqual && same), 0);
  }
  uvec2 value;
  if (has_floats == is_floating(dtype)) {
    if (has_floats) {
      value = uvec2(floatBitsToUint(float_step(op, x, y)), 0);
    } else {
      value = integer_step(op, a, b);
    }
  } else if (has_floats) {
    value = dtype == kBool ? uvec2(!is_zero(x), 0) : truncate_to_int(x);
  } else {
    value = uvec2(floatBitsToUint(to_float(a)), 0);
  }
  return decode(dtype, encode(dtype, value));
}

uvec2 compute(int position) {
  ivec3 at = args.offsets.xyz;
  uint rest = uint(position);
  [[unroll]] for (int dim = (kIsFixed ? kFixedRank : args.rank) - 1; dim > 0; --dim) {
    uint outer = rest / uint(args.dims[dim].x);
    at += int(rest - outer * uint(args.dims[dim].x)) * args.dims[dim].yzw;
    rest = outer;
  }
  at += int(rest) * args.dims[0].yzw;
  values[0] = load(0, at.x);
  values[1] = load(1, at.y);
  values[2] = load(2, at.z);
  uvec2 last;
  [[unroll]] for (int i = 0; i < (kIsFixed ? kFixedStepCount : args.step_count); ++i) {
    last = values[kFirstStepSource + i] = run_step(step_at(i));
  }
  return last;
}

// Each invocation fills a whole word, or two.
void main() {
  int dtype = field(step_at((kIsFixed ? kFixedStepCount : args.step_count) - 1), 6, 4);
  int bits = 8 * min(bytes_of(dtype), 4);
  int id = invocation_index();
  int start = id * (32 / bits);
  if (start >= args.count) return;
  uvec2 stored = uvec2(0);
  for (int i = 0; i < 32 / bits; ++i) {
    uvec2 element = encode(dtype, compute(min(start + i, args.count - 1)));
    stored |= uvec2((element.x & ~0u >> (32 - bits)) << i * bits, element.y);
  }
  if (dtype == kInt64) {
    result[2 * id] = stored.x;
    result[2 * id + 1] = stored.y;
  } else {
    result[id] = stored.x;
  }
}
