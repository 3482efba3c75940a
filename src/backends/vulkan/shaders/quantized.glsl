// Weights as integer codes, with a scale and perhaps a shift for each group along the sum. See `Quantized`.

layout(constant_id = 8) const int kBits = 8;
layout(constant_id = 9) const int kShift = kNoShift;
layout(constant_id = 10) const int kScaleDtype = kFloat32;
// Whether a word holds neighbours along the sum, and the next word those of the next column.
layout(constant_id = 11) const bool kIsInterleaved = false;

const int kCodesInByte = 8 / kBits;
const int kCodesInWord = 32 / kBits;

// These are [groups, columns], and dense.
STORED(FIFTH, scale, kScaleDtype)
STORED(SIXTH, shift, kFloat32)

// The code at that bit of each word, less the center.
vec4 levels_in(uvec4 words, int bit) {
  uvec4 highest = words << 32 - kBits - bit;
  return vec4((kWeightDtype == kInt8 ? ivec4(highest) >> 32 - kBits : ivec4(highest >> 32 - kBits)) - args.center);
}

vec4 dequantized(vec4 levels, vec4 scales, vec4 shifts) {
  if (kShift == kZeroPoints) return (levels - shifts) * scales;
  return kShift == kOffsets ? levels * scales + shifts : levels * scales;
}

float quantized_weight(int k, int column) {
  int byte = k / kCodesInByte;
  int at = args.weight_offset + (kIsInterleaved ? (byte / 4 * args.columns + column) * 4 + byte % 4
                                                : byte * args.weight_strides.z + column * args.weight_strides.w);
  vec4 levels = levels_in(uvec4(weight_words[at >> 2]), 8 * (at & 3) + kBits * (k % kCodesInByte));
  int number = k / args.group_length * args.columns + column;
  return dequantized(levels, vec4(scale_at(number)), vec4(kShift != kNoShift ? shift_at(number) : 0.0)).x;
}
