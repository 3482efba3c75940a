#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "penlight/export.h"
#include "penlight/value.h"

namespace penlight {

/// Gets every argument of the schema, with defaults filled in, and returns a tuple for several results or None for
/// none. Tensors arrive contiguous and are good until it returns. They are read-only unless the schema marks them as
/// written, as in `Tensor(a!) x`. What it throws fails the model's call. Several threads may call it at once.
using OperatorFunction = std::function<Value(const std::vector<Value>& arguments)>;

/// Adds an operator, such as "my::scale(Tensor x, float by) -> Tensor", for the modules that are loaded afterwards.
/// Throws if the schema can't be read, or if there is already an operator with its name and overload.
PENLIGHT_API void register_operator(std::string_view schema, OperatorFunction function);

}  // namespace penlight
