#pragma once

// How Eigen is configured. Include this before any of its headers.

#define EIGEN_MPL2_ONLY
#define EIGEN_NO_IO
// The same bits on every CPU of an architecture, from less code.
#define EIGEN_DONT_VECTORIZE
#define EIGEN_DONT_PARALLELIZE
// An app's threads may have small stacks.
#define EIGEN_STACK_ALLOCATION_LIMIT 4096
// An app may link an Eigen of its own, which aligns and frees memory in another way. Theirs and ours must not merge.
#define Eigen PenlightEigen  // NOLINT(readability-identifier-naming)

#include <Eigen/Core>
