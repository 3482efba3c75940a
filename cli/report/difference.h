#pragma once

#include <string>

#include "penlight/tensor.h"

namespace penlight::cli {

struct Difference {
  bool agrees;
  std::string description;
};

/// Shapes, dtypes, integers and the places of NaN and infinity must be equal. Floats agree if the norm of their error
/// is within `tolerance` of the expected norm, and no element is off by 20 times that share of the largest.
Difference difference(const Tensor& got, const Tensor& expected, double tolerance);

}  // namespace penlight::cli
