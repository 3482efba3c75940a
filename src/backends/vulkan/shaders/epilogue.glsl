// What a product does to its sums before it stores them.

layout(constant_id = 1) const int kAdditions = 0;
layout(constant_id = 2) const int kActivation = kCast;

RESULT buffer Result { float result[]; };
RESULT buffer ResultVectors { vec4 result_vectors[]; };
THIRD readonly buffer Residual { float residual[]; };
FOURTH readonly buffer Bias { float bias[]; };

float bias_at(int channel) {
  int at = args.epilogue.bias_offset + channel * args.epilogue.bias_stride;
  return (kAdditions & kWithBias) != 0 ? bias[at] : (kAdditions & kWithBiasBehindResult) != 0 ? result[at] : 0.0;
}

vec4 four_biases_at(ivec4 channels) {
  return vec4(bias_at(channels.x), bias_at(channels.y), bias_at(channels.z), bias_at(channels.w));
}

// `x` has its bias.
float finish(float x, int at) {
  if ((kAdditions & kWithResidual) != 0) x += residual[args.epilogue.residual_offset + at];
  if (args.epilogue.has_bounds != 0) {
    x = minimum(maximum(x, intBitsToFloat(args.epilogue.lower)), intBitsToFloat(args.epilogue.upper));
  }
  return kActivation == kCast ? x : activate(kActivation, x);
}

// `at` is a multiple of 4.
void finish_four(vec4 x, int at) {
  result_vectors[at >> 2] = vec4(finish(x.x, at), finish(x.y, at + 1), finish(x.z, at + 2), finish(x.w, at + 3));
}
