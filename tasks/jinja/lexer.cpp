#include "jinja/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/failure.h"
#include "support/unicode.h"

namespace penlight::tasks::jinja {
namespace {

using TokenKind = Token::Kind;

constexpr std::string_view kBlanks = " \t\n\v\f";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_name_letter(char letter) {
  return is_digit(letter) || letter == '_' || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z');
}

// As Jinja has it: any line end is "\n", and the last one is dropped.
std::string with_plain_lines(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) text += source[i] == '\r' ? '\n' : source[i];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Token> run() {
    while (at_ < source_.size()) {
      const size_t tag = next_tag(at_);
      add_text(tag);
      if (tag < source_.size()) read_tag();
    }
    add(TokenKind::End, "the end");
    return std::move(tokens_);
  }

 private:
  std::string_view rest() const { return source_.substr(at_); }
  char letter_at(size_t at) const { return at < source_.size() ? source_[at] : '\0'; }
  void add(TokenKind kind, std::string_view text) { tokens_.push_back({kind, std::string(text), line_}); }

  void move_to(size_t end) {
    end = std::min(end, source_.size());
    line_ += static_cast<int>(std::ranges::count(source_.substr(at_, end - at_), '\n'));
    at_ = end;
  }
  size_t after_blanks(size_t at) const { return std::min(source_.find_first_not_of(kBlanks, at), source_.size()); }

  size_t next_tag(size_t from) const {
    size_t at = source_.find('{', from);
    while (at != std::string_view::npos && std::string_view("{%#").find(letter_at(at + 1)) == std::string_view::npos)
      at = source_.find('{', at + 1);
    return std::min(at, source_.size());
  }

  // A statement or a comment takes its line's indentation along.
  void add_text(size_t tag) {
    std::string_view text = source_.substr(at_, tag - at_);
    const size_t kept = text.find_last_not_of(kBlanks) + 1;
    const size_t line = text.rfind('\n') + 1;
    const bool starts_line = line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
    if (tag < source_.size() && letter_at(tag + 2) == '-') {
      text = text.substr(0, kept);
    } else if (tag < source_.size() && source_[tag + 1] != '{' && letter_at(tag + 2) != '+' && starts_line &&
               kept <= line) {
      text = text.substr(0, line);
    }
    if (!text.empty()) add(TokenKind::Text, text);
    move_to(tag);
  }

  size_t after_opening(size_t tag) const {
    return tag + (letter_at(tag + 2) == '-' || letter_at(tag + 2) == '+' ? 3 : 2);
  }

  // Moves past the end of a tag, and what that trims, if there is one here.
  bool close(std::string_view ending, bool trims_line) {
    const char sign = letter_at(at_);
    const bool has_sign = sign == '-' || (sign == '+' && ending != "}}");
    if (!rest().substr(has_sign ? 1 : 0).starts_with(ending)) return false;
    const size_t end = at_ + ending.size() + (has_sign ? 1 : 0);
    move_to(has_sign && sign == '-'                             ? after_blanks(end)
            : trims_line && !has_sign && letter_at(end) == '\n' ? end + 1
                                                                : end);
    return true;
  }

  // Where the word ends, if the tag is a statement of just that word.
  size_t after_keyword(size_t tag, std::string_view word) const {
    const size_t start = after_blanks(after_opening(tag));
    const bool is_it = source_[tag + 1] == '%' && source_.substr(start).starts_with(word) &&
                       !is_name_letter(letter_at(start + word.size()));
    return is_it ? after_blanks(start + word.size()) : 0;
  }

  void read_raw(size_t after_word) {
    move_to(after_word);
    if (!close("%}", false)) fail_at(line_, "raw takes nothing");
    size_t tag = next_tag(at_);
    while (tag < source_.size() && after_keyword(tag, "endraw") == 0) tag = next_tag(tag + 1);
    if (tag == source_.size()) fail_at(line_, "a raw block does not end");
    add_text(tag);
    move_to(after_keyword(tag, "endraw"));
    if (!close("%}", true)) fail_at(line_, "endraw takes nothing");
  }

  void read_tag() {
    const char kind = source_[at_ + 1];
    if (const size_t after_word = after_keyword(at_, "raw")) return read_raw(after_word);
    move_to(after_opening(at_));
    if (kind == '#') {
      const size_t end = source_.find("#}", at_);
      if (end == std::string_view::npos) fail_at(line_, "a comment does not end");
      move_to(end > at_ && (source_[end - 1] == '-' || source_[end - 1] == '+') ? end - 1 : end);
      close("#}", true);
      return;
    }
    add(kind == '{' ? TokenKind::OpenOutput : TokenKind::OpenStatement, "the start of a tag");
    braces_ = 0;
    for (move_to(after_blanks(at_)); braces_ > 0 || !close(kind == '{' ? "}}" : "%}", kind == '%');
         move_to(after_blanks(at_)))
      read_token();
    add(TokenKind::Close, "the end of a tag");
  }

  void read_token() {
    static constexpr std::array<std::string_view, 6> kPairs = {"//", "**", "==", "!=", "<=", ">="};
    if (at_ == source_.size()) fail_at(line_, "a tag does not end");
    const char first = source_[at_];
    if (first == '"' || first == '\'') return read_string();
    if (is_digit(first)) return read_number();
    size_t end = at_ + (std::ranges::count(kPairs, rest().substr(0, 2)) > 0 ? 2 : character_length(source_, at_));
    while (is_name_letter(first) && is_name_letter(letter_at(end))) ++end;
    braces_ += first == '{' ? 1 : first == '}' ? -1 : 0;
    add(is_name_letter(first) ? TokenKind::Name : TokenKind::Symbol, source_.substr(at_, end - at_));
    move_to(end);
  }

  void read_number() {
    const auto after_digits = [&](size_t at) {
      while (is_digit(letter_at(at)) || (letter_at(at) == '_' && is_digit(letter_at(at + 1)))) ++at;
      return at;
    };
    const size_t whole = after_digits(at_);
    size_t end = whole;
    // In `messages.0.1`, each is an index.
    if (source_[at_ - 1] != '.') {
      if (letter_at(end) == '.' && is_digit(letter_at(end + 1))) end = after_digits(end + 1);
      const size_t exponent = end + (letter_at(end + 1) == '-' || letter_at(end + 1) == '+' ? 2 : 1);
      if ((letter_at(end) | 0x20) == 'e' && is_digit(letter_at(exponent))) end = after_digits(exponent);
    }
    add(end == whole ? TokenKind::Integer : TokenKind::Float, source_.substr(at_, end - at_));
    std::erase(tokens_.back().text, '_');
    move_to(end);
  }

  void read_string() {
    std::string text;
    size_t at = at_ + 1;
    while (letter_at(at) != source_[at_]) {
      if (at + 1 >= source_.size()) fail_at(line_, "a string does not end");
      if (source_[at] == '\\') {
        at = read_escape(at + 1, text);
      } else {
        text += source_[at++];
      }
    }
    add(TokenKind::String, text);
    move_to(at + 1);
  }

  // Python's, from after the backslash. It returns where the escape ends.
  size_t read_escape(size_t at, std::string& text) const {
    constexpr std::string_view kNames = "ntrabfv\\'\"";
    constexpr std::string_view kMeanings = "\n\t\r\a\b\f\v\\'\"";
    const char name = source_[at];
    const bool is_octal = name >= '0' && name <= '7';
    const size_t length = name == 'x' ? 2 : name == 'u' ? 4 : name == 'U' ? 8 : is_octal ? 3 : 0;
    if (length > 0) {
      const std::string_view digits = source_.substr(is_octal ? at : at + 1, length);
      uint32_t character = 0;
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), character, is_octal ? 8 : 16).ptr;
      if ((!is_octal && end != digits.data() + digits.size()) || character > 0x10ffff || (character >> 11) == 0x1b)
        fail_at(line_, "a string has an escape that is no character");
      append_character(text, static_cast<int32_t>(character));
      return end - source_.data();
    }
    if (const size_t known = kNames.find(name); known != std::string_view::npos) {
      text += kMeanings[known];
    } else if (name != '\n') {
      text.append(1, '\\').append(1, name);
    }
    return at + 1;
  }

  std::string_view source_;
  size_t at_ = 0;
  int line_ = 1;
  int braces_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokens_of(std::string_view source) { return Lexer(with_plain_lines(source)).run(); }

void fail_at(int line, std::string_view cause) {
  throw Error(ErrorCode::InvalidModel, std::string(cause), joined("at line ", line, " of the chat template"));
}

}  // namespace penlight::tasks::jinja
