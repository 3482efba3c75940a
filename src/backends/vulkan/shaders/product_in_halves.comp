#version 450
// A matrix product or a convolution that multiplies in float16.

#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#define factors f16vec4
#include "product.glsl"
