#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "penlight/module.h"

namespace penlight::tasks {

// What a model's file says of its methods.

/// Null if there is none.
const MethodInfo* method_named(const Module& module, std::string_view name);

/// The integers that a method without parameters gives, or none if there is no such method.
std::vector<int64_t> constants_of(const Module& module, std::string_view method);

/// The positions that the model's cache has room for, if it tells.
std::optional<int64_t> cache_length(const Module& module);

/// A call's first result as float32, which must be floats. `what` is for the error.
Tensor floats_in(const Value& result, std::string_view what);

}  // namespace penlight::tasks
