#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace penlight::tasks {

/// SentencePiece's compiled normalization: a double-array trie from texts to their replacements.
class CharacterMap {
 public:
  explicit CharacterMap(std::string_view compiled);

  /// As SentencePiece applies it: by the longest rule at each place. This does one place, and moves `at` past it.
  std::string_view replace_at(std::string_view text, size_t& at) const;
  /// As `tokenizers` applies it: to each grapheme, or else to each of its characters.
  std::string replace_graphemes(std::string_view text) const;

 private:
  struct Rule {
    size_t length = 0;
    std::string_view replacement = {};
  };

  Rule rule_for(std::string_view text, bool is_longest) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace penlight::tasks
