#pragma once

#include "core/selection.h"
#include "ops/registry.h"

/// Calls `add(ops)`, unless a selective build needs none of the family's operators; the linker then drops its code.
#define PENLIGHT_FAMILY(ops, add) \
  if constexpr (is_selected(#add)) (ops).add_family(#add, add)
