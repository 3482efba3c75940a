#pragma once

#include <cstdint>

// This program has its own `operator new`, through which all of Penlight's memory comes.

namespace penlight::test {

int64_t live_bytes();
/// The most since the last time that this was asked.
int64_t take_peak_bytes();

/// While it lives, `successes` allocations succeed, and then one fails, or all do.
class Shortage {
 public:
  Shortage(int64_t successes, bool lasts);
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage();

  static bool has_struck();
};

}  // namespace penlight::test
