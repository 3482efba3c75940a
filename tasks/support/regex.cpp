#include "support/regex.h"

#include <pcre2.h>
#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "support/failure.h"
#include "support/unicode.h"

namespace penlight::tasks {
namespace {

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 200> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

// The memory of a search, which fails if it takes far more steps than its text has bytes.
class Search {
 public:
  Search(const void* code, std::string_view text) : code_(static_cast<const pcre2_code*>(code)), text_(text) {
    if (!match_ || !limits_) throw std::bad_alloc();
    pcre2_set_match_limit(limits_.get(),
                          static_cast<uint32_t>(std::min<uint64_t>(10000 + uint64_t{32} * text.size(), UINT32_MAX)));
  }

  int from(size_t start, uint32_t options) {
    const int result = pcre2_match(code_, units_of(text_), text_.size(), start, options | PCRE2_NO_UTF_CHECK,
                                   match_.get(), limits_.get());
    if (result < PCRE2_ERROR_PARTIAL)
      fail(ErrorCode::InvalidModel, "a pattern takes too much work on this text: ", message_of(result));
    return result;
  }

  Span found() const {
    return {pcre2_get_ovector_pointer(match_.get())[0], pcre2_get_ovector_pointer(match_.get())[1]};
  }

 private:
  const pcre2_code* code_;
  std::string_view text_;
  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match_{pcre2_match_data_create(1, nullptr),
                                                                             pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> limits_{pcre2_match_context_create(nullptr),
                                                                                    pcre2_match_context_free};
};

// Of the escape at the start of `rest`, which it takes off. PCRE2's \s and \w are a little different, and a script's
// name alone takes in what that script shares with others.
std::string translated_escape(std::string_view& rest, bool is_in_class) {
  static constexpr std::array<std::string_view, 4> kScripts = {"Han", "Hiragana", "Katakana", "Hangul"};
  const std::string_view escape = rest.substr(0, 2);
  rest.remove_prefix(escape.size());
  if (escape == "\\s" || escape == "\\S") return escape == "\\s" ? "\\p{White_Space}" : "\\P{White_Space}";
  if (escape == "\\w")
    return is_in_class ? R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})" : R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}])";
  if (escape == "\\u" && rest.size() >= 4) return joined("\\x{", std::exchange(rest, rest.substr(4)).substr(0, 4), "}");
  const bool names_script = (escape == "\\p" || escape == "\\P") && rest.starts_with('{') &&
                            std::ranges::count(kScripts, rest.substr(1, rest.substr(0, 10).find('}') - 1)) > 0;
  if (!names_script) return std::string(escape);
  rest.remove_prefix(1);
  return joined(escape, "{sc:");
}

}  // namespace

Regex::Regex(std::string_view pattern, ErrorCode code, bool knows_unicode_classes) {
  constexpr size_t kLongest = 1 << 16;
  if (pattern.size() > kLongest) fail(code, "a pattern is longer than the limit of ", kLongest, " bytes");
  int error = 0;
  size_t offset = 0;
  const uint32_t options =
      PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | (knows_unicode_classes ? PCRE2_UCP : PCRE2_DOLLAR_ENDONLY);
  pcre2_code* compiled = pcre2_compile(units_of(pattern), pattern.size(), options, &error, &offset, nullptr);
  if (compiled == nullptr)
    fail(code, "the pattern ", repaired_utf8(pattern.substr(0, 200)), " is wrong: ", message_of(error));
  code_ = {compiled, pcre2_code_free};
  pcre2_jit_compile(compiled, PCRE2_JIT_COMPLETE);
}

Regex Regex::from_oniguruma(std::string_view pattern) {
  std::string translated = "(?m)";
  int depth = 0;
  for (std::string_view rest = pattern; !rest.empty();) {
    if (rest[0] == '\\') {
      translated += translated_escape(rest, depth > 0);
      continue;
    }
    if (depth > 0 && (rest.starts_with("&&") || rest.starts_with("[^")))
      fail(ErrorCode::Unsupported, "a pattern has an intersection of character classes, which is not supported");
    const size_t name_end =
        depth > 0 && rest.starts_with("[:") ? rest.substr(0, 12).find(":]") : std::string_view::npos;
    const size_t length = name_end == std::string_view::npos ? 1 : name_end + 2;
    // A class within a class only adds its characters.
    const bool is_inner =
        length == 1 && ((rest[0] == '[' && depth++ > 0) || (rest[0] == ']' && depth > 0 && --depth > 0));
    if (!is_inner) translated += rest.substr(0, length);
    rest.remove_prefix(length);
  }
  return Regex(translated);
}

Regex Regex::literal(std::string_view text) {
  std::string pattern;
  for (const char byte : text) {
    if ((byte & 0x80) == 0 && std::isalnum(byte) == 0) pattern += '\\';
    pattern += byte;
  }
  return Regex(pattern);
}

std::vector<Span> Regex::find_all(std::string_view text) const {
  std::vector<Span> spans;
  Search search(code_.get(), text);
  for (size_t at = 0; at <= text.size() && search.from(at, 0) >= 0;) {
    const Span span = search.found();
    const bool is_empty = span.end <= span.first;
    // As in Rust, an empty match does not count right after another.
    if (span.first >= at && span.first <= span.end && (!is_empty || spans.empty() || spans.back().end != span.first))
      spans.push_back(span);
    at = std::max(at, span.end);
    if (is_empty) at += at < text.size() ? character_length(text, at) : 1;
  }
  return spans;
}

Regex::Fit Regex::fit(std::string_view text) const {
  const int result = Search(code_.get(), text).from(0, PCRE2_PARTIAL_SOFT);
  return result >= 0 ? Fit::Whole : result == PCRE2_ERROR_PARTIAL ? Fit::Start : Fit::No;
}

std::string replace_all(std::string_view text, const Regex& pattern, std::string_view replacement) {
  const std::vector<Span> spans = pattern.find_all(text);
  require_valid(uint64_t{spans.size()} * replacement.size() <= 1024 + uint64_t{32} * text.size(),
                "a replacement makes the text far too long");
  std::string result;
  size_t copied = 0;
  for (const Span& span : spans) {
    result.append(text.substr(copied, span.first - copied)).append(replacement);
    copied = span.end;
  }
  return result.append(text.substr(copied));
}

}  // namespace penlight::tasks
