// The input and the weights of a product, one number or four at a time.

#include "stored.glsl"

layout(constant_id = 0) const int kWeightDtype = kFloat32;

FIRST readonly buffer Inputs { float inputs[]; };
FIRST readonly buffer InputVectors { vec4 input_vectors[]; };
STORED(SECOND, weight, kWeightDtype)
