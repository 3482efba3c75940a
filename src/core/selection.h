#pragma once

#include <string_view>

// A selective build compiles the few files that include this one with a list of what its models need: the names of
// readers, of families of operators, and of operators. What is then never referred to, the linker drops.
#ifdef PENLIGHT_SELECTIVE
#include <penlight_selection.h>
#endif

namespace penlight::impl {

#ifdef PENLIGHT_SELECTIVE
static constexpr bool kIsSelectiveBuild = true;

static constexpr bool is_selected(std::string_view name) {
  for (const std::string_view selected : kSelectedNames) {
    if (selected == name) return true;
  }
  return false;
}
#else
static constexpr bool kIsSelectiveBuild = false;

static constexpr bool is_selected(std::string_view /*name*/) { return true; }
#endif

constexpr std::string_view kSelectiveHint =
    "this Penlight was built for a list of models; add the file to PENLIGHT_MODELS and build it again";

}  // namespace penlight::impl
