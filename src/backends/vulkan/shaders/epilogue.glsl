// What a product does to its sums before it stores them.

layout(constant_id = 1) const int kAdditions = 0;
layout(constant_id = 2) const int kActivation = kCast;

RESULT buffer Result { float result[]; };
RESULT buffer ResultVectors { vec4 result_vectors[]; };
// The residual, or else the bias. With both there is no buffer left, so the bias has been copied behind the result.
THIRD readonly buffer Addend { float addend[]; };

float bias_at(int channel) {
  if ((kAdditions & kWithBias) == 0) return 0.0;
  int at = args.epilogue.bias_offset + channel * args.epilogue.bias_stride;
  return (kAdditions & kWithResidual) != 0 ? result[at] : addend[at];
}

// `x` has its bias.
float finish(float x, int at) {
  if ((kAdditions & kWithResidual) != 0) x += addend[args.epilogue.residual_offset + at];
  if (args.epilogue.has_bounds != 0) {
    x = minimum(maximum(x, intBitsToFloat(args.epilogue.lower)), intBitsToFloat(args.epilogue.upper));
  }
  return kActivation == kCast ? x : activate(kActivation, x);
}

// `at` is a multiple of 4.
void finish_four(vec4 x, int at) {
  [[unroll]] for (int i = 0; i < 4; ++i) x[i] = finish(x[i], at + i);
  result_vectors[at >> 2] = x;
}
