#pragma once

#include "graph/primitives.h"

namespace penlight::impl {

/// A linear layer without a bias. `codes` are int8 [N, K], or uint8 [N, K / 2] that each hold two weights plus 8, the
/// first in the low half. `scales` are [N, groups].
Tensor grouped_linear(const Tensor& x, const Tensor& codes, const Tensor& scales, Quantized::Rounding rounding);

}  // namespace penlight::impl
