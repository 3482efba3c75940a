#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace penlight::impl {

/// What is known about running one tape on an accelerator.
struct Verdict {
  enum class Kind : uint32_t { New, Seen, OnTrial, TooSmall, Untested, Slower, Faster, Wrong };

  Kind kind = Kind::New;
  float cpu_milliseconds = 0;  // The least so far.
  float gpu_milliseconds = 0;
  float error = 0;

  /// Why the tape runs on the CPU: in static text, and with the figures.
  std::string_view reason() const;
  std::string explanation(std::string_view gpu) const;
};

/// By the fingerprints of their tapes.
class Verdicts {
 public:
  /// `saved` is what `save` gave, or nothing.
  explicit Verdicts(std::span<const std::byte> saved);

  /// The reference lasts until the next call.
  Verdict& of(uint64_t fingerprint);
  /// Those that a trial has reached.
  std::vector<std::byte> save() const;

 private:
  std::unordered_map<uint64_t, Verdict> verdicts_;
};

}  // namespace penlight::impl
