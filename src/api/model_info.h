#pragma once

#include "penlight/module.h"
#include "program/program.h"

namespace penlight::impl {

ModelInfo describe_model(const Program& program);

/// Throws, naming every obstacle, if the model has methods and none of them can finish.
void require_runnable(const ModelInfo& info);

/// If `error` is one of the method's obstacles, the same error with the others listed too, so that the author learns
/// of them all at once.
Error with_other_obstacles(const Error& error, const MethodInfo& method);

}  // namespace penlight::impl
