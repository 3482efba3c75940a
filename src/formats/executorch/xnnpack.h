#pragma once

#include "formats/executorch/emitter.h"
#include "formats/executorch/program_file.h"

namespace penlight::impl::executorch {

/// Emits the XNNPACK delegate's graph as ordinary operators, and returns its results, which may still need converting
/// to the dtypes that the program declares.
Operands emit_xnnpack(Emitter& emitter, ProgramFile& file, const Payload& payload, const Operands& inputs);

}  // namespace penlight::impl::executorch
