// The string methods that ask what a character is. As in PyTorch, only ASCII has classes and cases.

#include <algorithm>

#include "program/builtins/families.h"
#include "program/builtins/sequences.h"

namespace penlight::impl {
namespace {

using Text = std::string_view;

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_lower(c) || is_upper(c); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter_or_digit(char c) { return is_letter(c) || is_digit(c); }
bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
char to_lower(char c) { return is_upper(c) ? static_cast<char>(c - 'A' + 'a') : c; }
char to_upper(char c) { return is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c; }
char swap_case(char c) { return is_upper(c) ? to_lower(c) : to_upper(c); }

template <bool (*kTest)(char)>
bool consists_of(Text text) {
  return !text.empty() && std::ranges::all_of(text, kTest);
}

template <char (*kChange)(char)>
std::string changed(Text text) {
  std::string result(text);
  for (char& c : result) c = kChange(c);
  return result;
}

std::string capitalized(Text text) {
  return changed<to_upper>(text.substr(0, 1)) + changed<to_lower>(text).erase(0, 1);
}

std::string titled(Text text) {
  std::string result(text);
  for (size_t i = 0; i < text.size(); ++i)
    result[i] = i > 0 && is_letter(text[i - 1]) ? to_lower(text[i]) : to_upper(text[i]);
  return result;
}

// Unlike in Python, an underscore is not allowed.
bool is_identifier(Text text) { return consists_of<is_letter_or_digit>(text) && !is_digit(text[0]); }

std::string tabs_expanded(Text text, int64_t tab_size) {
  std::string result;
  int64_t column = 0;
  for (const char c : text) {
    const size_t count = c != '\t' ? 1 : tab_size > 0 ? repeated_size(1, tab_size - column % tab_size, 1) : 0;
    result.append(count, c == '\t' ? ' ' : c);
    column = c == '\n' || c == '\r' ? 0 : column + static_cast<int64_t>(count);
  }
  return result;
}

}  // namespace

void add_character_builtins(Registry& ops) {
  const auto add_test = [&](Text name, bool (*test)(Text)) {
    ops.add(fmt::format("aten::{}(str self) -> bool", name), test);
  };
  add_test("isalpha", consists_of<is_letter>);
  add_test("isalnum", consists_of<is_letter_or_digit>);
  add_test("isdigit", consists_of<is_digit>);
  add_test("isdecimal", consists_of<is_digit>);
  add_test("isnumeric", consists_of<is_digit>);
  add_test("isspace", consists_of<is_space>);
  add_test("isidentifier", is_identifier);
  add_test("islower",
           [](Text text) { return std::ranges::any_of(text, is_lower) && std::ranges::none_of(text, is_upper); });
  add_test("isupper",
           [](Text text) { return std::ranges::any_of(text, is_upper) && std::ranges::none_of(text, is_lower); });
  add_test("istitle", [](Text text) { return std::ranges::any_of(text, is_letter) && titled(text) == text; });
  add_test("isprintable",
           [](Text text) { return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }); });

  ops.add("aten::lower(str self) -> str", changed<to_lower>);
  ops.add("aten::upper(str self) -> str", changed<to_upper>);
  ops.add("aten::swapcase(str self) -> str", changed<swap_case>);
  ops.add("aten::capitalize(str self) -> str", capitalized);
  ops.add("aten::title(str self) -> str", titled);
  ops.add("aten::expandtabs(str self, int tabsize=8) -> str", tabs_expanded);

  ops.add("aten::ord(str string) -> int", [](Text text) -> int64_t {
    require(text.size() == 1, "expected a string of one byte, got {} bytes", text.size());
    return static_cast<uint8_t>(text[0]);
  });
  ops.add("aten::chr(int i) -> str", [](int64_t code) {
    require(code >= 0 && code < 0x110000, "{} is no character's code", code);
    return std::string(1, static_cast<char>(code));
  });
}

}  // namespace penlight::impl
