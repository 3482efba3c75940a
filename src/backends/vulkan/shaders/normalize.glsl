// What needs a sum or the largest of each row before it can give the row's results: see `kSoftmax` and those after it.

#define ARGUMENTS RowArguments
#include "common.glsl"
#include "int64.glsl"
#include "exponentials.glsl"
#include "division.glsl"
#include "rows.glsl"

layout(constant_id = 1) const int kKind = kSoftmax;

// Of RMS norm.
SECOND readonly buffer Epsilon { float epsilons[]; };
THIRD readonly buffer Weights { float weights[]; };

// Exactly, as a sum of two floats.
vec2 exact_product(float a, float b) {
  vec2 high = uintBitsToFloat(floatBitsToUint(vec2(a, b)) + 0x800u & 0xfffff000u);
  precise vec2 low = vec2(a, b) - high;
  precise float product = a * b;
  precise float lost = high.x * high.y - product + high.x * low.y + low.x * high.y + low.x * low.y;
  return vec2(product, lost);
}

// Rounded as the CPU's is, since that bit can decide how the results round to integers.
float inverse_root_of(float x) {
  if (is_zero(x)) return INFINITY;
  float root = is_infinite(x) ? 0.0 : inversesqrt(x);
  if (!(x > 1e-30 && x < 1e30)) return root;
  vec2 square = exact_product(root, root);
  vec2 one = exact_product(x, square.x);
  precise float better = root + root * (0.5 * (1.0 - one.x - one.y - x * square.y));
  return better;
}

void rms_norm(Row row, int length) {
  precise float squares = 0.0;
  bool in_order = kKind == kRmsNormInOrder;
  for (int i = in_order && row.lane > 0 ? length : row.lane; i < length; i += in_order ? 1 : args.lanes) {
    squares += number(row, i) * number(row, i);
  }
  float epsilon = args.epsilon.offset < 0 ? intBitsToFloat(args.epsilon.bits) : epsilons[args.epsilon.offset];
  precise float mean = quotient_of(over_row(row, kSum, squares), float(args.size)) + epsilon;
  float factor = inverse_root_of(mean);
  for (int i = row.lane; i < length; i += args.lanes) {
    precise float y = number(row, i) * factor;
    if (args.weight_offset >= 0) y *= weights[args.weight_offset + i * args.weight_step];
    store_number(row, i, y);
  }
}

// To the levels of int8, step for step as the CPU does it, and back.
void round_row(Row row, int length) {
  float low = 0.0;
  float high = 0.0;
  for (int i = row.lane; i < length; i += args.lanes) {
    high = maximum(high, kKind == kRoundBlocks ? abs(number(row, i)) : number(row, i));
    low = maximum(low, -number(row, i));
  }
  high = over_row(row, kMaximum, high);
  float scale = maximum(quotient_of(high, 127.0), args.number);
  float inverse = quotient_of(1.0, scale);
  float zero_point = 0.0;
  if (kKind == kRoundRows) {
    low = -over_row(row, kMaximum, low);
    precise float range = high - low;
    inverse = range < 1e-35 ? 1.0 : quotient_of(255.0, range);
    scale = is_finite(range) ? quotient_of(1.0, inverse) : NAN;
    precise vec2 ends = vec2(low, high) * inverse;
    precise float ideal = (ends.x - 128.0) + (ends.y + 127.0) > 0.0 ? -128.0 - ends.x : 127.0 - ends.y;
    zero_point = roundEven(clamp(ideal, -128.0, 127.0));
  }
  for (int i = row.lane; i < length; i += args.lanes) {
    precise float level = roundEven(clamp(number(row, i) * inverse, -128.0 - zero_point, 127.0 - zero_point));
    store_number(row, i, is_finite(scale) ? level * scale : NAN);
  }
}

void softmax_or_normalize(Row row, int length) {
  const bool normalizes = kKind == kNormalize;

  float centre = normalizes ? 0.0 : -INFINITY;
  for (int i = row.lane; i < length; i += args.lanes) {
    centre = normalizes ? centre + number(row, i) : maximum(centre, number(row, i));
  }
  centre = over_row(row, normalizes ? kSum : kMaximum, centre);
  if (normalizes) {
    centre /= float(args.size);
    // In a row that is nearly constant, the mean's own rounding would pass for its spread.
    precise float excess = 0.0;
    for (int i = row.lane; i < length; i += args.lanes) excess += number(row, i) - centre;
    centre += over_row(row, kSum, excess) / float(args.size);
  }

  float sum = 0.0;
  for (int i = row.lane; i < length; i += args.lanes) {
    float x = number(row, i) - centre;
    sum += normalizes ? x * x : exp_of(x);
  }
  sum = over_row(row, kSum, sum);
  float spread = normalizes ? sqrt(sum / float(args.size) + args.number) : kKind == kLogSoftmax ? log_of(sum) : sum;
  bool gives_zeros = kKind == kMaskedSoftmax && is_infinite(centre) && has_sign(centre);

  for (int i = row.lane; i < length; i += args.lanes) {
    precise float x = number(row, i) - centre;
    precise float y = normalizes ? x / spread : kKind == kLogSoftmax ? x - spread : exp_of(x) / spread;
    store_number(row, i, gives_zeros ? 0.0 : y);
  }
}

void main() {
  Row row = shared_row();
  int length = row.exists ? args.size : 0;
  if (kKind >= kRoundRows) {
    round_row(row, length);
  } else if (kKind >= kRmsNorm) {
    rms_norm(row, length);
  } else {
    softmax_or_normalize(row, length);
  }
}
