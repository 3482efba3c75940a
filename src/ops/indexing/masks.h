#pragma once

#include "graph/tensor.h"

namespace penlight::impl {

/// The int64 positions of the elements that are not zero, in `x` flattened. This reads the data.
Tensor flat_nonzero(const Tensor& x);

}  // namespace penlight::impl
