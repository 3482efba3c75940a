// What attention's two shaders share. Behind the result, each query has for each part of the keys: the weighted sum of
// their values, their largest score, and the sum of their weights.

RESULT buffer Result { float result[]; };

int start_of_part(int query, int part) { return args.elements + (query * args.parts + part) * (args.width + 2); }

// The built-in is within 3 + 2 |x| units of the last place, and the weights for a large |x| hardly count.
float weight_of(float score, float peak) {
  if (!is_finite(score)) return is_infinite(score) && has_sign(score) ? 0.0 : NAN;
  float x = score - peak;
  return x < -87.0 ? 0.0 : exp(x);
}

float inverse_of(float total) { return !is_zero(total) ? 1.0 / total : args.zeroes_masked_rows != 0 ? 1.0 : NAN; }
