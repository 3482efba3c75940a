#pragma once

#include "penlight/module.h"

namespace penlight::c {

// The dicts that penlight/c_api.h documents.
Value to_value(const ModelInfo& info);
Value to_value(const DeviceStatus& status);
Value to_value(const DeviceMismatch& mismatch);

}  // namespace penlight::c
