#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace penlight::impl::torchscript {

struct Token {
  enum class Kind : uint8_t { Name, Number, String, Symbol, Newline, Indent, Dedent, End };

  Kind kind;
  /// A part of the source, which also gives the token's position. A string has its quotes.
  std::string_view text;
};

/// Splits Python-like source into tokens, the last of which is End. It never fails: a character that fits nothing else
/// is a Symbol, for the parser to refuse.
std::vector<Token> tokenize(std::string_view source);

/// The bytes that a String token stands for.
std::string unquote(std::string_view token);

}  // namespace penlight::impl::torchscript
