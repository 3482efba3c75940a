// Numbers as weights and caches store them: float32, 16-bit floats, or 8-bit integers. They are read in whole words,
// which needs no optional feature.

bool has_halves(int dtype) { return dtype == kFloat16 || dtype == kBFloat16; }

int word_of(int dtype, int at) { return dtype == kFloat32 ? at : has_halves(dtype) ? at >> 1 : at >> 2; }

float widened(int dtype, uint word, int at) {
  if (dtype == kFloat32) return uintBitsToFloat(word);
  if (dtype == kFloat16) return unpackHalf2x16(word >> 16 * (at & 1)).x;
  if (dtype == kBFloat16) return uintBitsToFloat(word >> 16 * (at & 1) << 16);
  return dtype == kInt8 ? float(int(word << 24 - 8 * (at & 3)) >> 24) : float(word >> 8 * (at & 3) & 0xffu);
}

vec4 four_halves(int dtype, uvec2 words) {
  if (dtype == kFloat16) return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
  return uintBitsToFloat(uvec4(words.x << 16, words.x & 0xffff0000u, words.y << 16, words.y & 0xffff0000u));
}

vec4 four_bytes(int dtype, uint word) {
  uvec4 highest = uvec4(word) << uvec4(24, 16, 8, 0);
  return dtype == kInt8 ? vec4(ivec4(highest) >> 24) : vec4(highest >> 24);
}

// Declares a buffer of them, with `name`_at, and four_`name`s_at for a position that is a multiple of 4.
#define STORED(BINDING, name, dtype)                                                                 \
  BINDING readonly buffer Words_##name { uint name##_words[]; };                                     \
  BINDING readonly buffer Pairs_##name { uvec2 name##_pairs[]; };                                    \
  BINDING readonly buffer Vectors_##name { uvec4 name##_vectors[]; };                                \
  float name##_at(int at) { return widened(dtype, name##_words[word_of(dtype, at)], at); }           \
  vec4 four_##name##s_at(int at) {                                                                   \
    if (dtype == kFloat32) return uintBitsToFloat(name##_vectors[at >> 2]);                          \
    return has_halves(dtype) ? four_halves(dtype, name##_pairs[at >> 2]) : four_bytes(dtype, name##_words[at >> 2]); \
  }
