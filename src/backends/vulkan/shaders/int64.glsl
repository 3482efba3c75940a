// 64-bit integers as (low, high), since few phones have them.

uvec2 widen(int x) { return uvec2(x, x >> 31); }
bool is_negative(uvec2 x) { return int(x.y) < 0; }
bool is_below_unsigned(uvec2 a, uvec2 b) { return a.y != b.y ? a.y < b.y : a.x < b.x; }
bool is_below(uvec2 a, uvec2 b) { return a.y != b.y ? int(a.y) < int(b.y) : a.x < b.x; }
uvec2 add(uvec2 a, uvec2 b) { return uvec2(a.x + b.x, a.y + b.y + uint(a.x + b.x < a.x)); }
uvec2 subtract(uvec2 a, uvec2 b) { return uvec2(a.x - b.x, a.y - b.y - uint(a.x < b.x)); }
uvec2 negate(uvec2 x) { return subtract(uvec2(0), x); }
uvec2 absolute(uvec2 x) { return is_negative(x) ? negate(x) : x; }

uvec2 multiply(uvec2 a, uvec2 b) {
  uint high, low;
  umulExtended(a.x, b.x, high, low);
  return uvec2(low, high + a.x * b.y + a.y * b.x);
}

// Shifts take 0 to 63 bits.
uvec2 shift_left(uvec2 x, uint bits) {
  uint n = bits & 31u;
  return bits >= 32u ? uvec2(0, x.x << n) : uvec2(x.x << n, x.y << n | x.x >> 1 >> (31u - n));
}

uvec2 shift_right(uvec2 x, uint bits, bool with_ones) {
  uint n = bits & 31u;
  uint fill = with_ones ? ~0u : 0u;
  uint high = x.y >> n | fill << 1 << (31u - n);
  return bits >= 32u ? uvec2(high, fill) : uvec2(x.x >> n | x.y << 1 << (31u - n), high);
}

// The quotient, truncated, then the remainder. The divisor is not 0.
uvec4 divide(uvec2 a, uvec2 b) {
  uvec2 quotient = absolute(a);
  uvec2 divisor = absolute(b);
  uvec2 rest = uvec2(0);
  if (quotient.y == 0u && divisor.y == 0u) {
    rest.x = quotient.x % divisor.x;
    quotient.x /= divisor.x;
  } else {
    [[dont_unroll]] for (int bit = 0; bit < 64; ++bit) {
      rest = uvec2(rest.x << 1 | quotient.y >> 31, rest.y << 1 | rest.x >> 31);
      quotient = uvec2(quotient.x << 1, quotient.y << 1 | quotient.x >> 31);
      if (!is_below_unsigned(rest, divisor)) {
        rest = subtract(rest, divisor);
        quotient.x |= 1u;
      }
    }
  }
  return uvec4(is_negative(a) != is_negative(b) ? negate(quotient) : quotient, is_negative(a) ? negate(rest) : rest);
}

uvec2 power(uvec2 base, uvec2 exponent) {
  if (is_negative(exponent) && absolute(base) != uvec2(1, 0)) return uvec2(0);
  uvec2 result = uvec2(1, 0);
  for (; exponent != uvec2(0); exponent = shift_right(exponent, 1u, false)) {
    if ((exponent.x & 1u) != 0u) result = multiply(result, base);
    base = multiply(base, base);
  }
  return result;
}

// Drops the lowest 1 to 31 bits, rounding to the nearest and ties to even.
uint round_off(uint x, uint bits) {
  uint kept = x >> bits;
  return kept + (((x - (kept << bits)) + (1u << (bits - 1u)) - 1u + (kept & 1u)) >> bits);
}

float to_float(uvec2 x) {
  if (x == uvec2(0)) return 0.0;
  uvec2 size = absolute(x);
  int top = size.y != 0u ? 32 + findMSB(size.y) : findMSB(size.x);
  size = shift_left(size, uint(63 - top));
  return with_sign(uintBitsToFloat((uint(126 + top) << 23) + round_off(size.y | uint(size.x != 0u), 8u)), is_negative(x));
}

// As on the CPU, NaN and what is out of range give the lowest integer.
uvec2 truncate_to_int(float x) {
  int exponent = int(magnitude_of(x) >> 23) - 127;
  if (exponent < 0) return uvec2(0);
  if (exponent > 62) return uvec2(0, 0x80000000u);
  uvec2 size = shift_right(uvec2(0, floatBitsToUint(x) << 8 | 0x80000000u), uint(63 - exponent), false);
  return has_sign(x) ? negate(size) : size;
}

// Values of either kind: a float's bits are in the low word.
uvec2 combine(int reduction, bool are_integers, uvec2 a, uvec2 b) {
  if (are_integers) {
    if (reduction == kSum) return add(a, b);
    if (reduction == kProduct) return multiply(a, b);
    return is_below(a, b) == (reduction == kMaximum) ? b : a;
  }
  float x = uintBitsToFloat(a.x);
  float y = uintBitsToFloat(b.x);
  float result = reduction == kSum ? x + y : reduction == kProduct ? x * y : reduction == kMaximum ? maximum(x, y) : minimum(x, y);
  return uvec2(floatBitsToUint(result), 0);
}
