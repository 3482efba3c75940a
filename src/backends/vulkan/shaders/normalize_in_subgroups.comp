#version 450

#extension GL_KHR_shader_subgroup_arithmetic : require

#define SUBGROUPS
#include "normalize.glsl"
