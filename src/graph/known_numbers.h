#pragma once

#include <cmath>
#include <span>

#include "graph/primitives.h"

// A traced model does its arithmetic on sizes in 0-d tensors, and then reads them. The recorder follows such numbers as
// it goes, so that reading one need not cut the tape in two, or wait for a GPU.

namespace penlight::impl {

constexpr double kUnknown = NAN;

/// An element as a number that can be followed exactly, or kUnknown.
double known_number(const void* element, DType dtype);

/// The result that a kernel would give, or kUnknown.
double known_result(ElementOp op, std::span<const double> operands, DType operand_dtype, DType result_dtype);

}  // namespace penlight::impl
