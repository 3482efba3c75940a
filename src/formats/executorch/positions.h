#pragma once

#include <optional>

#include "formats/executorch/kernel_call.h"

// A decoder reads its position from a tensor, and hands the number to slices and to attention. A trace would then hold
// for that one position. So the number stays in its tensor wherever the operators can take it from there.

namespace penlight::impl::executorch {

/// The integer that is the only element of `tensor`.
Operand integer_in(Emitter& emitter, const Operand& tensor);

/// If the call needs no unread integer to be read, its result, or else a call that takes tensors in their place.
std::optional<Operand> emit_without_reading(Emitter& emitter, KernelCall& call);

}  // namespace penlight::impl::executorch
