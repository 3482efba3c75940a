#include "support/unicode.h"

#include <utf8proc.h>
#include <algorithm>
#include <array>
#include <vector>

#include "support/failure.h"

namespace penlight::tasks {
namespace {

// Negative if there is no character there.
utf8proc_ssize_t read_character(std::string_view text, size_t at, int32_t& character) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data() + at),
                          static_cast<utf8proc_ssize_t>(text.size() - at), &character);
}

int combining_class(int32_t character) { return utf8proc_get_property(character)->combining_class; }

}  // namespace

size_t valid_length(std::string_view text) {
  size_t at = 0;
  for (int32_t character = 0; at < text.size();) {
    const utf8proc_ssize_t length = read_character(text, at, character);
    if (length < 0) break;
    at += length;
  }
  return at;
}

void require_utf8(std::string_view text, std::string_view subject) {
  const size_t valid = valid_length(text);
  require(valid == text.size(), subject, " is not UTF-8 at byte ", valid);
}

bool can_start_character(std::string_view bytes) {
  return std::ranges::any_of(std::array{'\x80', '\xbf'}, [&](char filler) {
    int32_t character = 0;
    return read_character(std::string(bytes).append(3, filler), 0, character) > std::ssize(bytes);
  });
}

std::string repaired_utf8(std::string_view bytes) {
  std::string text;
  while (true) {
    const size_t valid = valid_length(bytes);
    text += bytes.substr(0, valid);
    bytes.remove_prefix(valid);
    if (bytes.empty()) return text;
    size_t wrong = 1;
    while (wrong < bytes.size() && can_start_character(bytes.substr(0, wrong + 1))) ++wrong;
    text += kReplacementCharacter;
    bytes.remove_prefix(wrong);
  }
}

size_t character_length(std::string_view text, size_t at) {
  size_t end = at + 1;
  while (end < text.size() && end - at < 4 && is_continuation(text[end])) ++end;
  return end - at;
}

size_t previous_character(std::string_view text, size_t at) {
  while (--at > 0 && is_continuation(text[at])) {
  }
  return at;
}

size_t count_characters(std::string_view text) { return text.size() - std::ranges::count_if(text, is_continuation); }

int32_t next_character(std::string_view text, size_t& at) {
  int32_t character = 0;
  const utf8proc_ssize_t length = read_character(text, at, character);
  at += length < 0 ? 1 : length;
  return length < 0 ? 0xfffd : character;
}

int32_t character_at(std::string_view text, size_t at) { return next_character(text, at); }

void append_character(std::string& text, int32_t character) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(reinterpret_cast<const char*>(bytes.data()), utf8proc_encode_char(character, bytes.data()));
}

bool is_white_space(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_word_character(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) || category == UTF8PROC_CATEGORY_PC ||
         character == 0x200c || character == 0x200d;
}

// In steps, since utf8proc's own order of the marks takes quadratic time on a long run of them.
std::string normalized(std::string_view text, bool composes, bool is_compatible) {
  if (std::ranges::all_of(text, [](char byte) { return (byte & 0x80) == 0; })) return std::string(text);
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (is_compatible ? UTF8PROC_COMPAT : 0));
  std::vector<int32_t> characters;
  for (size_t at = 0; at < text.size();) {
    std::array<int32_t, 32> parts{};
    const utf8proc_ssize_t count =
        utf8proc_decompose_char(next_character(text, at), parts.data(), parts.size(), options, nullptr);
    characters.insert(characters.end(), parts.begin(), parts.begin() + count);
  }
  const auto is_mark = [](int32_t character) { return combining_class(character) != 0; };
  for (auto run = characters.begin(); run != characters.end();) {
    run = std::find_if(run, characters.end(), is_mark);
    const auto end = std::find_if_not(run, characters.end(), is_mark);
    if (end - run > 1)
      std::stable_sort(run, end, [](int32_t a, int32_t b) { return combining_class(a) < combining_class(b); });
    run = end;
  }
  characters.resize(utf8proc_normalize_utf32(characters.data(), std::ssize(characters), options));
  std::string result;
  for (const int32_t character : characters) append_character(result, character);
  return result;
}

// utf8proc has only the mappings from one character to one.
std::string lowercase(std::string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const int32_t character = next_character(text, at);
    append_character(result, utf8proc_tolower(character));
    if (character == U'İ') append_character(result, 0x307);
  }
  return result;
}

std::string uppercase(std::string_view text) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const int32_t character = next_character(text, at);
    if (character == U'ß') result += 'S';
    append_character(result, character == U'ß' ? 'S' : utf8proc_toupper(character));
  }
  return result;
}

}  // namespace penlight::tasks
