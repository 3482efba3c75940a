#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace penlight::tasks::jinja {

struct Token {
  enum class Kind : uint8_t { Text, OpenOutput, OpenStatement, Close, Name, String, Integer, Float, Symbol, End };

  Kind kind;
  std::string text;
  int line;
};

/// Comments are gone, and so are the spaces that tags trim. The last token is an End.
std::vector<Token> tokens_of(std::string_view source);

[[noreturn]] void fail_at(int line, std::string_view cause);

}  // namespace penlight::tasks::jinja
