// The built-in functions may be wrong from the fourth digit on, and are undefined at the edges. These are within a few
// units of the last place everywhere.

const float kLn2High = 0.693145751953125;  // 16 bits, so that a multiple of it is exact.
const float kLn2Low = 1.42860682e-6;
const float kLog2E = 1.44269504;

// x times 2 to the n, for n within twice the range of an exponent.
float scaled(float x, int n) {
  precise float result = x * intBitsToFloat((127 + n / 2) << 23) * intBitsToFloat((127 + n - n / 2) << 23);
  return result;
}

// For |x| up to 0.5.
float expm1_series(float x) {
  float high = 1.0 / 720.0 + x * (1.0 / 5040.0 + x * (1.0 / 40320.0));
  return x + x * x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x * high))));
}

float exp_of(float x) {
  float bounded = clamp(x, -105.0, 89.0);
  float n = roundEven(bounded * kLog2E);
  precise float rest = bounded - n * kLn2High - n * kLn2Low;
  return is_nan(x) ? x : scaled(1.0 + expm1_series(rest), int(n));
}

float expm1_of(float x) { return magnitude_of(x) < floatBitsToUint(0.5) ? expm1_series(x) : exp_of(x) - 1.0; }

// A positive, finite x as 2 to the result's x, times e to its y.
vec2 log_parts(float x) {
  uint bits = magnitude_of(x);
  int exponent = 0;
  if (bits < 0x800000u) {
    bits = floatBitsToUint(float(bits));
    exponent = -149;
  }
  int whole = int(bits - floatBitsToUint(0.70710678)) >> 23;
  precise float f = uintBitsToFloat(bits - uint(whole << 23)) - 1.0;
  float s = f / (2.0 + f);
  float z = s * s;
  float series = z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
  precise float logarithm = f - s * (f - series);
  return vec2(float(exponent + whole), logarithm);
}

float log_at_edges(float x, float inside) {
  return is_zero(x) ? -INFINITY : has_sign(x) ? NAN : is_finite(x) ? inside : x;
}

float log_of(float x) {
  vec2 parts = log_parts(x);
  precise float result = parts.x * kLn2High + (parts.y + parts.x * kLn2Low);
  return log_at_edges(x, result);
}

float log2_of(float x) {
  vec2 parts = log_parts(x);
  return log_at_edges(x, parts.x + parts.y * kLog2E);
}

float log10_of(float x) {
  vec2 parts = log_parts(x);
  precise float result = parts.x * 0.301025390625 + (parts.y * 0.434294482 + parts.x * 4.60503898e-6);
  return log_at_edges(x, result);
}

float log1p_of(float x) {
  precise float sum = 1.0 + x;
  precise float lost = x - (sum - 1.0);
  return is_finite(sum) && order_of(sum) > 0 ? log_of(sum) + lost / sum : log_of(sum);
}

float power(float x, float y) {
  if (is_zero(y) || floatBitsToUint(x) == floatBitsToUint(1.0)) return 1.0;
  if (is_nan(x) || is_nan(y)) return NAN;
  bool is_whole = is_infinite(y) || floor(y) == y;
  bool negative = has_sign(x) && is_whole && abs(y) < 16777216.0 && (int(y) & 1) != 0;
  if (is_zero(x) || is_infinite(x)) return with_sign(is_zero(x) == has_sign(y) ? INFINITY : 0.0, negative);
  if (has_sign(x) && !is_whole) return NAN;
  float size = abs(x);
  if (size == 1.0) return with_sign(1.0, negative);
  if (abs(y) > 4e9) return (size < 1.0) == has_sign(y) ? INFINITY : 0.0;
  if (is_whole && abs(y) <= 16.0) {
    // Exact where the result can be.
    float result = 1.0;
    [[unroll]] for (int bit = 16; bit > 0; bit >>= 1) result *= (int(abs(y)) & bit) != 0 ? result * size : result;
    if (!has_sign(y)) return with_sign(result, negative);
    // A GPU may take a subnormal divisor for zero.
    if (result > 1e-37) return with_sign(1.0 / result, negative);
  }
  vec2 parts = log_parts(size);
  float y_high = uintBitsToFloat(floatBitsToUint(y) & 0xfffff000u);
  precise float exact = y_high * parts.x;
  precise float small = (y - y_high) * parts.x + y * (parts.y * kLog2E);
  float n = roundEven(exact + small);
  if (abs(n) > 200.0) return with_sign(n > 0.0 ? INFINITY : 0.0, negative);
  precise float rest = (exact - n) + small;
  return with_sign(scaled(1.0 + expm1_series(rest * 0.693147181), int(n)), negative);
}

float tanh_of(float x) {
  float e = expm1_of(2.0 * minimum(abs(x), 10.0));
  return with_sign(e / (e + 2.0), has_sign(x));
}

// Half of e to the x, which is finite for a little longer than e to the x is.
float half_exp(float x) {
  float root = exp_of(0.5 * x);
  precise float result = (0.5 * root) * root;
  return result;
}

float sinh_of(float x) {
  float e = expm1_of(abs(x));
  return with_sign(order_of(abs(x)) < order_of(20.0) ? 0.5 * (e + e / (e + 1.0)) : half_exp(abs(x)), has_sign(x));
}

float cosh_of(float x) {
  float e = exp_of(abs(x));
  return order_of(abs(x)) < order_of(20.0) ? 0.5 * (e + 1.0 / e) : half_exp(abs(x));
}

float sigmoid(float x) {
  float e = exp_of(-abs(x));
  return (has_sign(x) ? e : 1.0) / (1.0 + e);
}

// For x from 0. The polynomial is a least-squares fit up to 10, good to 3e-8.
float erfc_of(float x) {
  float t = 2.0 / (2.0 + minimum(x, 11.0));
  float u = t - 0.5;
  float high = -0.102939888 + u * (0.097608219 + u * (0.0461661499 + u * (-0.0687058048 + u * 0.0135333973)));
  float fit = 0.510791355 + u * (0.687160938 + u * (0.558943484 + u * (0.145742754 + u * (-0.172040566 + u * high))));
  return exp_of(-x * x) * t * fit;
}

float erf_of(float x) {
  float z = x * x;
  float high = 1.0 / 216.0 - z * (1.0 / 1320.0 - z * (1.0 / 9360.0 - z * (1.0 / 75600.0)));
  float series = 1.12837917 * x * (1.0 - z * (1.0 / 3.0 - z * (0.1 - z * (1.0 / 42.0 - z * high))));
  return magnitude_of(x) < floatBitsToUint(0.7) ? series : with_sign(1.0 - erfc_of(abs(x)), has_sign(x));
}

// The operations from kSigmoid to kHardswish, and kTanh.
float activate(int op, float x) {
  if (op == kTanh) return tanh_of(x);
  if (op == kHardswish) return x * clamp(x + 3.0, 0.0, 6.0) / 6.0;
  if (op == kGelu) {
    float tail = 0.5 * erfc_of(abs(x) * 0.707106781);
    return x * (has_sign(x) ? tail : 1.0 - tail);
  }
  float gate = sigmoid(op == kGeluTanh ? 1.59576912 * (x + 0.044715 * x * x * x) : x);
  return op == kSigmoid ? gate : x * gate;
}
