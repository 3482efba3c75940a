#pragma once

#include "formats/executorch/emitter.h"
#include "formats/executorch/program_file.h"

namespace penlight::impl::executorch {

size_t count_vulkan_outputs(const Payload& payload);

/// Emits the Vulkan delegate's graph, whose nodes are mostly ATen operators, and returns its results.
Operands emit_vulkan(Emitter& emitter, ProgramFile& file, const Payload& payload, const Operands& inputs);

}  // namespace penlight::impl::executorch
