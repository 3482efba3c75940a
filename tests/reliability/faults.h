#pragma once

#include <cstdlib>
#include <string_view>

namespace penlight::test {

/// PENLIGHT_TEST_FAULTS: "all" for more faults than usual, or "some" for a seventh of them, in slow builds.
inline std::string_view fault_amount() {
  const char* setting = std::getenv("PENLIGHT_TEST_FAULTS");
  return setting != nullptr ? setting : "";
}

/// From one place that gets a fault to the next.
inline int fault_stride() { return fault_amount() == "some" ? 7 : 1; }

}  // namespace penlight::test
