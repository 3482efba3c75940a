#pragma once

#include "graph/tensor.h"

namespace penlight::impl {

/// `input` itself unless it is training.
Tensor dropout(const Tensor& input, double p, bool train);

}  // namespace penlight::impl
