#pragma once

#include <span>

#include "core/function_ref.h"
#include "ops/schema.h"

namespace penlight::impl {

/// Makes the call of an operator in a call that tracks gradients. It tells the operator's views from its arguments, and
/// gives an operator that is `opaque`, as an app's own is, a gradient that fails.
Value call_tracked(const Schema& schema, bool is_opaque, std::span<const Value> arguments, FunctionRef<Value()> call);

}  // namespace penlight::impl
