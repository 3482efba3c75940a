// The input and the weights of a product, one float or four at a time.

layout(constant_id = 0) const bool kHalfWeights = false;

FIRST readonly buffer Inputs { float inputs[]; };
FIRST readonly buffer InputVectors { vec4 input_vectors[]; };
SECOND readonly buffer Weights { uint weights[]; };
SECOND readonly buffer WeightVectors { vec4 weight_vectors[]; };
SECOND readonly buffer HalfVectors { uvec2 half_vectors[]; };

float weight_at(int at) {
  return kHalfWeights ? unpackHalf2x16(weights[at >> 1] >> 16 * (at & 1)).x : uintBitsToFloat(weights[at]);
}

// `at` is a multiple of 4.
vec4 four_weights_at(int at) {
  if (!kHalfWeights) return weight_vectors[at >> 2];
  uvec2 halves = half_vectors[at >> 2];
  return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y));
}
