#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace penlight::tasks {

/// What SentencePiece writes for a space.
constexpr std::string_view kMetaspace = "\xe2\x96\x81";

/// GPT-2's way to write any byte as a printable character.
std::string spelled_by_bytes(std::string_view bytes);
/// None if the token has other characters.
std::optional<std::string> bytes_of_spelling(std::string_view token);

/// None if it is not Base64.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace penlight::tasks
