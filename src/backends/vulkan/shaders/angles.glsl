// Trigonometry. The built-in functions need only be right to 11 bits, and only near 0.

const float kPi = 3.14159265;

// The binary digits of 2 / pi, from 32 places before the point.
const uint kTwoOverPi[8] = {0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu};

uint two_over_pi_from(uint bit) {
  return kTwoOverPi[bit >> 5] << (bit & 31u) | kTwoOverPi[(bit >> 5) + 1u] >> 1 >> (31u - (bit & 31u));
}

// The sine, then the cosine.
vec2 sine_and_cosine(float x) {
  if (!is_finite(x)) return vec2(NAN);
  float r = abs(x);
  uint quarters = 0u;
  if (r > 0.25 * kPi) {
    // Payne and Hanek's reduction: digits that give whole turns are skipped, and the next 96 multiplied exactly.
    uint mantissa = (magnitude_of(x) & 0x7fffffu) | 0x800000u;
    uint bit = (magnitude_of(x) >> 23) - 120u;
    uint carried, unused;
    umulExtended(mantissa, two_over_pi_from(bit + 64u), carried, unused);
    uvec2 digits = uvec2(two_over_pi_from(bit + 32u), two_over_pi_from(bit));
    uvec2 turns = add(multiply(uvec2(mantissa, 0), digits), uvec2(carried, 0));
    quarters = (turns.y + 0x20000000u) >> 30;
    r = to_float(shift_left(turns, 2u)) * (0.5 * kPi / 18446744073709551616.0);
  }
  float z = r * r;
  vec2 pair = vec2(r - r * z * (1.0 / 6.0 - z * (1.0 / 120.0 - z * (1.0 / 5040.0 - z * (1.0 / 362880.0)))),
                   1.0 - z * (0.5 - z * (1.0 / 24.0 - z * (1.0 / 720.0 - z * (1.0 / 40320.0 - z * (1.0 / 3628800.0))))));
  if ((quarters & 1u) != 0u) pair = vec2(pair.y, -pair.x);
  if ((quarters & 2u) != 0u) pair = -pair;
  return vec2(has_sign(x) ? -pair.x : pair.x, pair.y);
}

float angle_of(float y, float x) {
  if (is_nan(x) || is_nan(y)) return NAN;
  float low = minimum(abs(x), abs(y));
  float high = maximum(abs(x), abs(y));
  float t = is_infinite(low) ? 1.0 : is_zero(low) || is_infinite(high) ? 0.0 : low / high;
  bool is_steep = t > 0.414213562;
  if (is_steep) t = (t - 1.0) / (t + 1.0);
  float series = 0.0;
  [[unroll]] for (int n = 17; n > 1; n -= 2) series = t * t * (1.0 / float(n) - series);
  float angle = (is_steep ? 0.25 * kPi : 0.0) + (t - t * series);
  if (magnitude_of(y) > magnitude_of(x)) angle = 0.5 * kPi - angle;
  return with_sign(has_sign(x) ? kPi - angle : angle, has_sign(y));
}

float hypotenuse(float x, float y) {
  if (is_infinite(x) || is_infinite(y)) return INFINITY;
  float high = maximum(abs(x), abs(y));
  if (is_nan(high)) return high;
  // A power of two, so that the squares neither overflow nor vanish.
  float scale = high > 1e18 ? 1.0 / 1180591620717411303424.0 : high < 1e-14 ? 1237940039285380274899124224.0 : 1.0;
  precise float result = sqrt((x * scale) * (x * scale) + (y * scale) * (y * scale)) / scale;
  return result;
}
