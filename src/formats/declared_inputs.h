#pragma once

#include <optional>

#include "program/function.h"

namespace penlight::impl {

/// The dtype and sizes that an exported method demands of a parameter, with -1 for a size that may vary. They are read
/// from the checks at the start of its code, so what is reported is what is enforced. TorchScript declares none.
std::optional<TensorType> declared_input(const Function& method, int32_t parameter);

}  // namespace penlight::impl
