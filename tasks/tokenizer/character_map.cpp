#include "tokenizer/character_map.h"

#include <utf8proc.h>
#include <cstring>

#include "support/failure.h"
#include "support/unicode.h"

namespace penlight::tasks {

CharacterMap::CharacterMap(std::string_view compiled) {
  if (compiled.empty()) return;
  uint32_t size = 0;
  require_valid(compiled.size() >= sizeof(size), "the normalizer's table is damaged");
  std::memcpy(&size, compiled.data(), sizeof(size));
  compiled.remove_prefix(sizeof(size));
  require_valid(size > 0 && size <= compiled.size() && size % sizeof(uint32_t) == 0,
                "the normalizer's table is damaged");
  units_.resize(size / sizeof(uint32_t));
  std::memcpy(units_.data(), compiled.data(), size);
  replacements_ = compiled.substr(size);
  require_valid(valid_length(replacements_) == replacements_.size(), "the normalizer's table is damaged");
}

CharacterMap::Rule CharacterMap::rule_for(std::string_view text, bool is_longest) const {
  // Real rules are far shorter, so these only bound the work that a damaged table makes.
  constexpr size_t kLongestRule = 64;
  constexpr size_t kLongestReplacement = 128;
  const auto unit_at = [&](uint32_t index) { return index < units_.size() ? units_[index] : 0; };
  const auto offset_of = [](uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); };
  Rule rule;
  uint32_t node = offset_of(unit_at(0));
  for (size_t length = 1; length <= std::min(text.size(), kLongestRule); ++length) {
    const auto byte = static_cast<uint8_t>(text[length - 1]);
    const uint32_t unit = unit_at(node ^= byte);
    if (byte == 0 || (unit & 0x800000ff) != byte) break;
    node ^= offset_of(unit);
    if ((unit & 0x100) == 0) continue;
    const size_t start = unit_at(node) & 0x7fffffff;
    const std::string_view rest =
        std::string_view(replacements_).substr(std::min(start, replacements_.size()), kLongestReplacement);
    require_valid(rest.find('\0') != std::string_view::npos && !is_continuation(rest[0]) &&
                      (length == text.size() || !is_continuation(text[length])),
                  "the normalizer's table is damaged");
    rule = {length, rest.substr(0, rest.find('\0'))};
    if (!is_longest) break;
  }
  return rule;
}

std::string_view CharacterMap::replace_at(std::string_view text, size_t& at) const {
  Rule rule = rule_for(text.substr(at), true);
  if (rule.length == 0) rule = {character_length(text, at), text.substr(at, character_length(text, at))};
  at += rule.length;
  return rule.replacement;
}

std::string CharacterMap::replace_graphemes(std::string_view text) const {
  constexpr size_t kLongestGrapheme = 5;
  std::string result;
  int32_t state = 0;
  for (size_t first = 0, end = 0; first < text.size(); first = end) {
    int32_t last = next_character(text, end);
    while (end < text.size() && !utf8proc_grapheme_break_stateful(last, character_at(text, end), &state))
      last = next_character(text, end);
    const std::string_view grapheme = text.substr(first, end - first);
    const Rule whole = grapheme.size() <= kLongestGrapheme ? rule_for(grapheme, false) : Rule();
    result += whole.replacement;
    for (size_t at = 0; whole.length == 0 && at < grapheme.size(); at += character_length(grapheme, at)) {
      const std::string_view letter = grapheme.substr(at, character_length(grapheme, at));
      const Rule rule = rule_for(letter, false);
      result += rule.length > 0 ? rule.replacement : letter;
    }
  }
  return result;
}

}  // namespace penlight::tasks
