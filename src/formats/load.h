#pragma once

#include <memory>

#include "core/buffer.h"
#include "ops/registry.h"
#include "program/program.h"

namespace penlight::impl {

/// Reads a model file, whose format is told from its content. Weights keep pointing into `file` where they can.
/// It needs a current Recorder, since a file may run code as it loads; the caller flushes afterwards.
std::unique_ptr<Program> load_program(const Buffer& file, const Registry& registry);

}  // namespace penlight::impl
