#pragma once

#include "ops/registry.h"

namespace penlight::impl {

/// `backward`, `torch.autograd.grad` and `.grad`, for models that compute gradients in their own code.
void add_autograd(Registry& ops);

}  // namespace penlight::impl
