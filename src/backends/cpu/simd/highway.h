#pragma once

// How Highway is set up for the kernels. Include it before any header of Highway's, after any choice of target.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>

#include "backends/cpu/simd/simd.h"
#include "core/half.h"
#include "core/selection.h"

// Each target costs size and build time, and each release of Highway adds some, so these name what is wanted.
#if defined(__x86_64__) || defined(__i386__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_SCALAR))
#else
// The kernels keep arrays of vectors, which the scalable targets don't allow.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#ifndef HWY_COMPILE_ONLY_SCALAR
// Highway's other NEON targets add only what the kernels don't use.
#define HWY_COMPILE_ONLY_STATIC
#endif
#endif

// The last resort is plain scalars with every compiler. Emulated vectors take minutes to compile with sanitizers.
#define HWY_BROKEN_EMU128 1
// Highway's assertions call into its library, which Penlight does not link.
#define HWY_IS_DEBUG_BUILD 0
