#pragma once

#include "penlight/module.h"
#include "penlight/trainer.h"

namespace penlight::c {

// The dicts that penlight/c_api.h documents.
Value to_value(const ModelInfo& info);
Value to_value(const std::vector<KernelTime>& kernels);
Value to_value(const DeviceStatus& status);
Value to_value(const DeviceMismatch& mismatch);

Value to_value(const TrainerStatus& status);
Value to_value(const std::vector<WeightInfo>& weights);

}  // namespace penlight::c
