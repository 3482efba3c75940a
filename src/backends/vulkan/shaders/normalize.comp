#version 450

#include "normalize.glsl"
