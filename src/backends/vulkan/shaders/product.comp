#version 450
// A matrix product or a convolution.

#define factors vec4
#include "product.glsl"
