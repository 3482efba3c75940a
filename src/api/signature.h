#pragma once

#include <string_view>
#include <vector>

#include "api/boundary.h"
#include "program/program.h"

namespace penlight::impl {

/// Without the module, which is a method's first parameter.
std::span<const Argument> parameters_of(const Program& program, size_t method);

/// The method's place in `program.methods`. If there is none, the error lists those that there are.
size_t find_method(const Program& program, std::string_view name);

/// A value for each of the method's parameters: the module, the given arguments, then defaults.
std::vector<Value> bind_arguments(const Program& program, size_t method, const std::vector<penlight::Value>& given,
                                  Boundary& boundary);

}  // namespace penlight::impl
