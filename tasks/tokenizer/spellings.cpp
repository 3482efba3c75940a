#include "tokenizer/spellings.h"

#include <array>

#include "support/unicode.h"

namespace penlight::tasks {
namespace {

// A printable byte stands for itself, and the others get the characters from 256 on.
struct ByteSpellings {
  constexpr ByteSpellings() {
    bytes.fill(-1);
    for (int byte = 0, spare = 256; byte < 256; ++byte) {
      const bool is_printable = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
      characters[byte] = static_cast<int16_t>(is_printable ? byte : spare++);
      bytes[characters[byte]] = static_cast<int16_t>(byte);
    }
  }

  std::array<int16_t, 256> characters{};
  std::array<int16_t, 324> bytes{};
};
constexpr ByteSpellings kByteSpellings;

}  // namespace

std::string spelled_by_bytes(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) append_character(text, kByteSpellings.characters[byte]);
  return text;
}

std::optional<std::string> bytes_of_spelling(std::string_view token) {
  std::string bytes;
  for (size_t at = 0; at < token.size();) {
    const int32_t character = next_character(token, at);
    if (character >= std::ssize(kByteSpellings.bytes) || kByteSpellings.bytes[character] < 0) return std::nullopt;
    bytes += static_cast<char>(kByteSpellings.bytes[character]);
  }
  return bytes;
}

std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) return std::nullopt;
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

}  // namespace penlight::tasks
