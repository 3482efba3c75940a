#pragma once

#include <memory>

#include "backends/gpu/offload.h"
#include "penlight/module.h"

namespace penlight::impl {

/// What runs a module on the device in its options, or null for the CPU. `host` must outlive it.
std::unique_ptr<Offload> open_device(const LoadOptions& options, Planner& host);

}  // namespace penlight::impl
