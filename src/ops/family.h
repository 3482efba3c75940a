#pragma once

#include <string_view>

#include "ops/registry.h"

#ifdef PENLIGHT_SELECTIVE
#include <penlight_selection.h>
#else
namespace penlight::impl {
constexpr bool is_selected_family(std::string_view /*name*/) { return true; }
}  // namespace penlight::impl
#endif

/// Calls `add(ops)`, unless a selective build needs none of the family's operators; the linker then drops its code.
#define PENLIGHT_FAMILY(ops, add) \
  if constexpr (is_selected_family(#add)) (ops).add_family(#add, add)
