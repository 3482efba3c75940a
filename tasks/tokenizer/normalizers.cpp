#include <utf8proc.h>
#include <algorithm>
#include <array>
#include <memory>

#include "support/failure.h"
#include "support/unicode.h"
#include "tokenizer/character_map.h"
#include "tokenizer/spellings.h"
#include "tokenizer/steps.h"

namespace penlight::tasks {
namespace {

constexpr int32_t kDropped = -1;

// `change` gives a character's replacement, or kDropped.
std::string each_changed(std::string_view text, int32_t (*change)(int32_t)) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    if (const int32_t character = change(next_character(text, at)); character != kDropped)
      append_character(result, character);
  }
  return result;
}

int32_t cleaned_for_bert(int32_t character) {
  if (character == '\t' || character == '\n' || character == '\r') return ' ';
  const utf8proc_category_t category = utf8proc_category(character);
  if (character == 0xfffd || category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
      category == UTF8PROC_CATEGORY_CO)
    return kDropped;
  return is_white_space(character) ? ' ' : character;
}

int32_t cleaned_for_translation(int32_t character) {
  static constexpr std::array kSpaces = {0x9, 0xa, 0xc, 0xd, 0x1680, 0x2028, 0x2029, 0x2581, 0xfeff, 0xfffd};
  if (std::ranges::count(kSpaces, character) > 0 || (character >= 0x200b && character <= 0x200f)) return ' ';
  return (character > 0 && character < ' ') || character == 0x7f || character == 0x8f || character == 0x9f ? kDropped
                                                                                                           : character;
}

int32_t unless_accent(int32_t character) {
  return utf8proc_category(character) == UTF8PROC_CATEGORY_MN ? kDropped : character;
}

int32_t unless_mark(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME ? kDropped : character;
}

Normalizer changing(int32_t (*change)(int32_t)) {
  return [change](std::string_view text) { return each_changed(text, change); };
}

std::string with_ideographs_apart(std::string_view text) {
  static constexpr std::array<std::pair<int32_t, int32_t>, 7> kRanges = {{{0x3400, 0x4dbf},
                                                                          {0x4e00, 0x9fff},
                                                                          {0xf900, 0xfaff},
                                                                          {0x20000, 0x2a6df},
                                                                          {0x2a700, 0x2b81f},
                                                                          {0x2b920, 0x2ceaf},
                                                                          {0x2f800, 0x2fa1f}}};
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const int32_t character = next_character(text, at);
    const bool is_ideograph = std::ranges::any_of(
        kRanges, [&](const auto& range) { return character >= range.first && character <= range.second; });
    if (is_ideograph) result += ' ';
    append_character(result, character);
    if (is_ideograph) result += ' ';
  }
  return result;
}

void add_bert_steps(const Json& description, std::vector<Normalizer>& steps) {
  const bool lowers = flag_of(description, "lowercase", true);
  if (flag_of(description, "clean_text", true)) steps.push_back(changing(cleaned_for_bert));
  if (flag_of(description, "handle_chinese_chars", true)) steps.emplace_back(with_ideographs_apart);
  if (flag_of(description, "strip_accents", lowers))
    steps.emplace_back(
        [](std::string_view text) { return each_changed(normalized(text, false, false), unless_accent); });
  if (lowers) steps.emplace_back(lowercase);
}

Normalizer stripping(bool left, bool right) {
  return [=](std::string_view text) {
    while (left && !text.empty() && is_white_space(character_at(text, 0)))
      text.remove_prefix(character_length(text, 0));
    while (right && !text.empty() && is_white_space(character_at(text, previous_character(text, text.size()))))
      text = text.substr(0, previous_character(text, text.size()));
    return std::string(text);
  };
}

Normalizer normalizer_of(const std::string& type, const Json& description) {
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return [composes = type.ends_with('C'), is_compatible = type[2] == 'K'](std::string_view text) {
      return normalized(text, composes, is_compatible);
    };
  }
  if (type == "Lowercase") return lowercase;
  if (type == "StripAccents") return changing(unless_mark);
  if (type == "Nmt") return changing(cleaned_for_translation);
  if (type == "ByteLevel") return spelled_by_bytes;
  if (type == "Strip")
    return stripping(flag_of(description, "strip_left", true), flag_of(description, "strip_right", true));
  if (type == "Prepend") {
    return [start = text_of(description, "prepend")](std::string_view text) {
      return text.empty() ? std::string() : joined(start, text);
    };
  }
  if (type == "Replace") {
    return [pattern = pattern_of(description), content = text_of(description, "content")](std::string_view text) {
      return text.empty() ? std::string() : replace_all(text, pattern, content);
    };
  }
  if (type != "Precompiled") fail(ErrorCode::Unsupported, "the normalizer \"", type, "\" is not supported");
  const std::optional<std::string> compiled = from_base64(text_of(description, "precompiled_charsmap"));
  if (!compiled) fail(ErrorCode::InvalidModel, "the normalizer's table is not Base64");
  return
      [map = std::make_shared<CharacterMap>(*compiled)](std::string_view text) { return map->replace_graphemes(text); };
}

}  // namespace

Regex pattern_of(const Json& description) {
  const Json& pattern = member(description, "pattern");
  return pattern.contains("Regex") ? Regex::from_oniguruma(text_of(pattern, "Regex"))
                                   : Regex::literal(text_of(pattern, "String"));
}

void read_normalizers(const Json& description, std::vector<Normalizer>& steps) {
  if (description.is_null()) return;
  require_valid(steps.size() < kMostSteps, "it has more than the limit of ", kMostSteps, " normalizers");
  const std::string type = text_of(description, "type");
  if (type == "Sequence") {
    for (const Json& each : items_of(description, "normalizers")) read_normalizers(each, steps);
  } else if (type == "BertNormalizer") {
    add_bert_steps(description, steps);
  } else {
    steps.push_back(normalizer_of(type, description));
  }
}

}  // namespace penlight::tasks
