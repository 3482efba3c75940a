#pragma once

#include <memory>

#include "backends/gpu/accelerator.h"
#include "plan/planner.h"

namespace penlight::impl::vulkan {

/// A device, and the pipelines that have been compiled for it.
struct Gpu;

enum class Precision : uint8_t { Full, HalfWeights, HalfArithmetic };

/// The process's one, unless that has been lost. Throws an `ErrorCode::Device` that says why if there is none.
std::shared_ptr<Gpu> open_gpu(bool allow_software);

/// Runs one module's tapes. `host` computes their constants, and must outlive it.
std::shared_ptr<Accelerator> make_accelerator(std::shared_ptr<Gpu> gpu, const Planner& host, Precision precision);

}  // namespace penlight::impl::vulkan
