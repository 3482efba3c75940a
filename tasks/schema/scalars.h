#pragma once

#include <string>

#include "schema/grammar.h"

namespace penlight::tasks {

/// How far a literal, a string or a number has been written.
struct Progress {
  /// A literal's bytes, or a string's characters.
  int64_t count = 0;
  /// Of a number, all of it. Of a string with a pattern, its characters.
  std::string text = {};
  /// Of a string: the escape or the character that is not whole yet.
  std::string pending = {};
  bool is_open = false;
};

enum class Outcome : uint8_t { Refused, GoesOn, MayEnd, Ends };

/// Adds one byte.
Outcome advance(const Rule& rule, Progress& progress, char byte);

}  // namespace penlight::tasks
