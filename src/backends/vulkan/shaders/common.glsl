// What every shader starts with. It defines ARGUMENTS first.

#extension GL_EXT_control_flow_attributes : require

#include "arguments.inc"
#include "codes.glsl"

layout(local_size_x = kGroupSize) in;

// Long work is dispatched in pieces, and a recurrence once for each round.
layout(push_constant) uniform Piece {
  int first_group;
  int round;
} piece;

// Mesa 22's lavapipe compiles a shader again at each dispatch, with the arguments that it can find built in, and never
// frees it. So on a software renderer they are behind an index that is 0, though no compiler can tell.
layout(constant_id = 31) const int kIsSoftware = 0;
layout(binding = 0) uniform Block { ARGUMENTS arguments[1]; };
#define args arguments[(piece.first_group >> 31) & kIsSoftware]

// Four buffers are all that a device must allow. On such a device the later ones are all the third again, and a
// dispatch uses only one of them.
#define RESULT layout(binding = 1)
#define FIRST layout(binding = 2)
#define SECOND layout(binding = 3)
#define THIRD layout(binding = 4)
#define FOURTH layout(binding = 5)
#define FIFTH layout(binding = 6)
#define SIXTH layout(binding = 7)

// No shader indexes a vector with a variable: Adreno 740's compiler crashes on that, and Adreno 750's gets it wrong.
int component(ivec4 v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }
float component(vec4 v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }

int group_index() { return piece.first_group + int(gl_WorkGroupID.x); }
int invocation_index() { return group_index() * kGroupSize + int(gl_LocalInvocationID.x); }

// A driver may assume that there are no NaNs or infinities, and flush tiny numbers, so these look at the bits.
#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)
uint magnitude_of(float x) { return floatBitsToUint(x) & 0x7fffffffu; }
bool is_nan(float x) { return magnitude_of(x) > 0x7f800000u; }
bool is_infinite(float x) { return magnitude_of(x) == 0x7f800000u; }
bool is_finite(float x) { return magnitude_of(x) < 0x7f800000u; }
bool is_zero(float x) { return magnitude_of(x) == 0u; }
bool has_sign(float x) { return floatBitsToInt(x) < 0; }
float with_sign(float x, bool negative) { return uintBitsToFloat(magnitude_of(x) | (negative ? 0x80000000u : 0u)); }
// Rises with x, and is the largest for a NaN.
int order_of(float x) { return is_nan(x) ? 0x7fffffff : has_sign(x) ? -int(magnitude_of(x)) : int(magnitude_of(x)); }
float maximum(float a, float b) { return order_of(a) >= order_of(b) ? a : b; }
float minimum(float a, float b) { return is_nan(b) ? b : is_nan(a) || order_of(a) <= order_of(b) ? a : b; }
