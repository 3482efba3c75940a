#include "support/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "support/bytes.h"
#include "support/failure.h"

namespace penlight::cli {
namespace {

using namespace std::string_view_literals;

struct Character {
  uint32_t code = 0;
  size_t size = 1;
  bool valid = false;  // If not, `code` is the offending byte.
};

bool is_surrogate(uint64_t code) { return code >= 0xD800 && code < 0xE000; }

Character first_character(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  const Character invalid = {lead, 1, false};
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return invalid;
  uint32_t code = lead & (0x7FU >> size);
  for (size_t i = 1; i < size; ++i) {
    const auto next = static_cast<uint8_t>(text[i]);
    if ((next & 0xC0) != 0x80) return invalid;
    code = code << 6 | (next & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> kSmallestOfSize = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kSmallestOfSize[size] || code > 0x10FFFF || is_surrogate(code)) return invalid;
  return {code, size, true};
}

void append_utf8(std::string& text, uint64_t code) {
  const int trailing = (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  constexpr std::array<uint8_t, 4> kLead = {0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLead[trailing] | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3F));
}

std::string from_utf16(std::string_view bytes, ByteOrder order) {
  require(bytes.size() % 2 == 0, "the UTF-16 text is truncated: it has an odd number of bytes, {}", bytes.size());
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    uint64_t code = read_unsigned(bytes, at, 2, order);
    if (is_surrogate(code)) {
      const uint64_t low = holds(bytes, at + 2, 2) ? read_unsigned(bytes, at + 2, 2, order) : 0;
      require(code < 0xDC00 && low >= 0xDC00 && low < 0xE000, "the UTF-16 text has half a character at byte {}", at);
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
      at += 2;
    }
    append_utf8(text, code);
  }
  return text;
}

std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      plain += text[i];
    } else if (!has_at(text, i + 1, "\n")) {
      plain += '\n';
    }
  }
  return plain;
}

void require_utf8(std::string_view text) {
  require(
      text.find('\0') == std::string_view::npos,
      "the file has zero bytes, so it is not text, or is UTF-32, or UTF-16 with no byte-order mark; save it as UTF-8");
  size_t line = 1;
  while (!text.empty()) {
    const Character character = first_character(text);
    require(character.valid, "line {} has the byte 0x{:02X}, which is not UTF-8; save the file as UTF-8", line,
            character.code);
    if (character.code == '\n') ++line;
    text.remove_prefix(character.size);
  }
}

bool changes_the_terminal(uint32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool separator_or_direction = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return control || separator_or_direction;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  std::string text;
  if (bytes.starts_with("\xFF\xFE"sv)) {
    text = from_utf16(bytes, ByteOrder::Little);
  } else if (bytes.starts_with("\xFE\xFF"sv)) {
    text = from_utf16(bytes, ByteOrder::Big);
  } else {
    text = bytes;
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  text = with_plain_line_ends(text);
  require_utf8(text);
  return text;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Character character = first_character(text);
    if (character.valid && !changes_the_terminal(character.code)) {
      shown += text.substr(0, character.size);
    } else if (character.code == '\n') {
      shown += "\\n";
    } else if (character.size == 1) {
      shown += fmt::format("\\x{:02x}", character.code);
    } else {
      shown += fmt::format("\\u{:04x}", character.code);
    }
    text.remove_prefix(character.size);
  }
  return shown;
}

std::string excerpt(std::string_view text, size_t max_characters) {
  size_t end = 0;
  for (size_t i = 0; i < max_characters && end < text.size(); ++i) end += first_character(text.substr(end)).size;
  return fmt::format("\"{}\"{}", printable(text.substr(0, end)), end < text.size() ? "..." : "");
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += separator;
    text += parts[i];
  }
  return text;
}

}  // namespace penlight::cli
