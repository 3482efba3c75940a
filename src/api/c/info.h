#pragma once

#include "penlight/module.h"

namespace penlight::c {

/// The dict that `penlight_module_info` documents.
Value to_value(const ModelInfo& info);

}  // namespace penlight::c
