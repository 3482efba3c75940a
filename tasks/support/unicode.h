#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace penlight::tasks {

constexpr std::string_view kReplacementCharacter = "\xef\xbf\xbd";

/// The bytes at the start of `text` that are UTF-8.
size_t valid_length(std::string_view text);
/// Throws, about `subject`, unless all of it is UTF-8.
void require_utf8(std::string_view text, std::string_view subject);
/// Whether more bytes could make one character of these.
bool can_start_character(std::string_view bytes);
/// Each longest start of a character that goes wrong becomes one U+FFFD.
std::string repaired_utf8(std::string_view bytes);

inline bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

/// Of the character that starts at `at`, in bytes.
size_t character_length(std::string_view text, size_t at);
/// Where the character before `at` starts.
size_t previous_character(std::string_view text, size_t at);
size_t count_characters(std::string_view text);
/// Reads the character at `at`, and moves past it.
int32_t next_character(std::string_view text, size_t& at);
int32_t character_at(std::string_view text, size_t at);
void append_character(std::string& text, int32_t character);

/// Unicode's White_Space.
bool is_white_space(int32_t character);
/// What `\w` matches.
bool is_word_character(int32_t character);

/// NFD, NFKD, NFC or NFKC.
std::string normalized(std::string_view text, bool composes, bool is_compatible);
/// Character by character, without regard to their neighbours.
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);

}  // namespace penlight::tasks
