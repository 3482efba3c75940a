#pragma once

#include "ops/registry.h"

namespace penlight::impl {

/// Every operator in this build. It is made at the first use, and never changes.
const Registry& all_operators();

}  // namespace penlight::impl
