#pragma once

#include "ops/registry.h"

namespace penlight::impl::executorch {

/// The few steps of an ExecuTorch program that no ordinary operator expresses. Only this reader can name them.
const Registry& support_operators();

}  // namespace penlight::impl::executorch
