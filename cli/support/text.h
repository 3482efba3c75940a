#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace penlight::cli {

/// A text file's bytes as UTF-8 with "\n" line ends. Takes UTF-8, and UTF-16 with a byte-order mark. Other encodings
/// can't be told apart, so they are refused.
std::string decode_text(std::string_view bytes);

/// `text` on one line and safe to show on a terminal: control characters, direction overrides and bytes that are not
/// UTF-8 are written as escapes.
std::string printable(std::string_view text);

/// The start of `text`, printable and in double quotes.
std::string excerpt(std::string_view text, size_t max_characters = 100);

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");

}  // namespace penlight::cli
