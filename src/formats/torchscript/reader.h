#pragma once

#include <memory>

#include "formats/archive.h"
#include "ops/registry.h"
#include "program/program.h"

namespace penlight::impl::torchscript {

/// Reads what torch.jit.save writes, and compiles all that the root module's methods can reach.
/// The program keeps the archive, for its debug records.
std::unique_ptr<Program> read(const std::shared_ptr<const Archive>& archive, const Registry& registry);

}  // namespace penlight::impl::torchscript
