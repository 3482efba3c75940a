#pragma once

#include "graph/special_function.h"
#include "ops/term.h"

namespace penlight::impl {

/// Promotes integers to float32, and broadcasts.
Tensor special(SpecialFunction function, const Term& x, const Term& y);
Tensor special(SpecialFunction function, const Tensor& x);

}  // namespace penlight::impl
