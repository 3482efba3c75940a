#pragma once

#include <cmath>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "support/regex.h"

namespace penlight::tasks {

/// One part of the texts that fit a schema.
struct Rule {
  enum class Kind : uint8_t {
    Literal,
    String,  // With its quotes.
    Number,
    Sequence,
    Choice,
    Repeat,  // Of its one part, from `least` to `most` times.
  };

  Kind kind = Kind::Sequence;
  std::string text = {};
  std::vector<const Rule*> parts = {};
  /// Of a repeat, or of a string's characters.
  int64_t least = 0;
  int64_t most = INT64_MAX;
  std::optional<Regex> pattern = std::nullopt;
  /// Of a number. Both bounds are allowed.
  bool is_integer = false;
  double lowest = -HUGE_VAL;
  double highest = HUGE_VAL;
};

/// The texts that a model may write for a JSON schema. Properties come in the schema's order, and at most one space
/// lies between two parts, so that an answer can't go on without getting anywhere.
class Grammar {
 public:
  explicit Grammar(std::string_view schema);
  Grammar(const Grammar&) = delete;
  Grammar& operator=(const Grammar&) = delete;

  const Rule& root() const { return *root_; }

 private:
  std::deque<Rule> rules_;
  const Rule* root_;
};

}  // namespace penlight::tasks
