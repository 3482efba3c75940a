// Division of floats. A device's may be off by 2.5 units of the last place, which `floor(6.0 / 3.0)` would show.

uint mantissa_of(float x) { return (magnitude_of(x) & 0x7fffffu) | (magnitude_of(x) >= 0x800000u ? 0x800000u : 0u); }
int exponent_of(float x) { return max(int(magnitude_of(x) >> 23), 1); }
bool is_ordinary(float x) { return magnitude_of(x) - 0x1000000u < 0x7e000000u; }

float quotient_of(float a, float b) {
  precise float estimate = a / b;
  if (!is_ordinary(a) || !is_ordinary(b) || !is_ordinary(estimate)) return estimate;
  // The exact remainder is small, so its low 32 bits are all of it.
  int shift = exponent_of(a) - exponent_of(b) - exponent_of(estimate) + 150;
  int twice = 2 * int((mantissa_of(a) << shift) - mantissa_of(estimate) * mantissa_of(b));
  int unit = int(mantissa_of(b));
  int units = int(abs(twice) > unit) + int(abs(twice) > 3 * unit) + int(abs(twice) > 5 * unit);
  return intBitsToFloat(floatBitsToInt(estimate) + sign(twice) * units);
}

// Exact, with the dividend's sign.
float fmod_of(float a, float b) {
  if (!is_finite(a) || is_nan(b) || is_zero(b)) return NAN;
  if (magnitude_of(a) < magnitude_of(b)) return a;
  uint rest = mantissa_of(a) % mantissa_of(b);
  for (int gap = exponent_of(a) - exponent_of(b); gap > 0; gap -= 8) rest = (rest << min(gap, 8)) % mantissa_of(b);
  return with_sign(scaled(float(rest), exponent_of(b) - 150), has_sign(a));
}

// kFmod, kRemainder or kFloorDiv.
float long_division(int op, float a, float b) {
  float rest = fmod_of(a, b);
  bool wraps = !is_zero(rest) && has_sign(rest) != has_sign(b);
  if (op != kFloorDiv) return op == kRemainder && wraps ? rest + b : rest;
  if (is_zero(b)) return a / b;
  float whole = roundEven(quotient_of(a - rest, b)) - float(wraps);
  return is_zero(whole) ? with_sign(0.0, has_sign(a) != has_sign(b)) : whole;
}
