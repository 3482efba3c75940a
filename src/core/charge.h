#pragma once

#include <cstddef>

namespace penlight::impl {

class Allowance;

/// Bytes that count against a module's memory limit while this lives: that of the module which this thread was working
/// for when it was made, if any. Going past the limit throws, and changes nothing.
class Charge {
 public:
  explicit Charge(size_t bytes = 0);
  Charge(const Charge& other) : Charge(other.bytes_) {}
  /// Each keeps its own bytes.
  Charge& operator=(const Charge& /*other*/) { return *this; }  // NOLINT(bugprone-unhandled-self-assignment)
  ~Charge();

  size_t bytes() const { return bytes_; }
  void resize(size_t bytes);

 private:
  Allowance* allowance_;
  size_t bytes_;
};

/// Throws unless the current module could still take that many bytes.
void require_room(size_t bytes);

}  // namespace penlight::impl
