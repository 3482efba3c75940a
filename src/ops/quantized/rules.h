#pragma once

#include <span>

#include "core/function_ref.h"
#include "ops/schema.h"

namespace penlight::impl {

/// An operator's own function.
using Compute = FunctionRef<Value(std::span<const Value>)>;

/// Calls an operator of which some argument is quantized, by the rule for its name. Throws if there is no rule.
Value call_on_quantized(const Schema& schema, std::span<const Value> arguments, Compute compute);

}  // namespace penlight::impl
