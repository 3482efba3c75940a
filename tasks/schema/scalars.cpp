#include "schema/scalars.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "support/unicode.h"

namespace penlight::tasks {
namespace {

// Numbers have no exponent, and few enough digits for a double to hold them.
Outcome advance_number(const Rule& rule, std::string& text, char byte) {
  constexpr int kMostDigits = 15;
  const std::string_view so_far = std::string_view(text).substr(text.starts_with('-') ? 1 : 0);
  const bool is_digit = byte >= '0' && byte <= '9';
  const bool is_sign = byte == '-' && text.empty();
  const bool is_point = byte == '.' && !rule.is_integer && !so_far.empty() && so_far.find('.') == so_far.npos;
  if (!(is_digit && so_far != "0") && !is_sign && !is_point) return Outcome::Refused;
  text += byte;

  double whole = 0;
  double unit = 1;
  int digits = 0;
  const bool has_point = text.find('.') != text.npos;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] < '0') continue;
    whole = 10 * whole + (text[i] - '0');
    if (has_point && i > text.find('.')) unit *= 10;
    ++digits;
  }
  const bool is_negative = text[0] == '-';
  const double least = is_negative ? -rule.highest : rule.lowest;
  const double most = is_negative ? -rule.lowest : rule.highest;
  if (digits + (is_point ? 1 : 0) > kMostDigits || most < 0 || (is_negative && most == 0)) return Outcome::Refused;
  if (is_sign) return Outcome::GoesOn;
  // Whether more digits could lead into the bounds. Each makes a whole part ten times as large.
  const double last = rule.is_integer || digits == kMostDigits ? 0 : std::pow(10, digits - kMostDigits);
  bool can_fit = whole / unit <= most && (last == 0 ? whole : whole + 1 - last) / unit >= least;
  for (int more = 1; !has_point && whole > 0 && digits + more <= kMostDigits; ++more)
    can_fit |= whole * std::pow(10, more) <= most && (whole + 1) * std::pow(10, more) > least;
  if (!can_fit) return Outcome::Refused;
  return is_digit && whole / unit >= least ? Outcome::MayEnd : Outcome::GoesOn;
}

constexpr int32_t kUnfinished = -1;
constexpr int32_t kWrong = -2;

// The character that an escape or some bytes stand for.
int32_t character_of(std::string_view pending) {
  constexpr std::string_view kNames = "\"\\/bfnrt";
  if (pending[0] != '\\') {
    if (valid_length(pending) == pending.size())
      return static_cast<uint8_t>(pending[0]) < ' ' ? kWrong : character_at(pending, 0);
    return can_start_character(pending) ? kUnfinished : kWrong;
  }
  if (pending.size() == 1 || pending == "\\u") return kUnfinished;
  if (pending[1] != 'u')
    return kNames.find(pending[1]) == kNames.npos ? kWrong : "\"\\/\b\f\n\r\t"[kNames.find(pending[1])];
  uint32_t number = 0;
  if (std::from_chars(&pending[2], pending.data() + pending.size(), number, 16).ptr != pending.data() + pending.size())
    return kWrong;
  // Half of a surrogate pair is no character, and a model can write the whole one as it is.
  if (pending.size() == 4 && number >= 0xd8 && number <= 0xdf) return kWrong;
  return pending.size() < 6 ? kUnfinished : static_cast<int32_t>(number);
}

// A character must not be begun that the pattern will refuse once it is whole, so some are tried in its place.
bool may_begin(const Regex& pattern, const Progress& progress) {
  const auto fits = [&](std::string_view character) {
    return pattern.fit(progress.text + std::string(character)) != Regex::Fit::No;
  };
  if (progress.pending == "\\")
    return std::ranges::any_of(std::string_view("\"\\/\b\f\n\r\t"), [&](const char& letter) {
      return fits({&letter, 1});
    });
  if (progress.pending[0] == '\\') return false;
  for (int next = 0x80; next < 0xc0; ++next) {
    const std::string bytes = progress.pending + static_cast<char>(next) + "\x80\x80";
    if (valid_length(bytes) > 0 && fits(std::string_view(bytes).substr(0, valid_length(bytes)))) return true;
  }
  return false;
}

Outcome advance_string(const Rule& rule, Progress& progress, char byte) {
  if (!std::exchange(progress.is_open, true)) return byte == '"' ? Outcome::GoesOn : Outcome::Refused;
  if (byte == '"' && progress.pending.empty()) {
    const bool fits =
        progress.count >= rule.least && (!rule.pattern || rule.pattern->fit(progress.text) == Regex::Fit::Whole);
    return fits ? Outcome::Ends : Outcome::Refused;
  }
  progress.pending += byte;
  const int32_t character = character_of(progress.pending);
  if (character == kWrong || progress.count == rule.most) return Outcome::Refused;
  if (character == kUnfinished)
    return !rule.pattern || may_begin(*rule.pattern, progress) ? Outcome::GoesOn : Outcome::Refused;
  progress.pending.clear();
  ++progress.count;
  if (!rule.pattern) return Outcome::GoesOn;
  append_character(progress.text, character);
  const Regex::Fit fit = rule.pattern->fit(progress.text);
  return fit == Regex::Fit::Whole || (fit == Regex::Fit::Start && progress.count < rule.most) ? Outcome::GoesOn
                                                                                              : Outcome::Refused;
}

}  // namespace

Outcome advance(const Rule& rule, Progress& progress, char byte) {
  if (rule.kind == Rule::Kind::Number) return advance_number(rule, progress.text, byte);
  if (rule.kind == Rule::Kind::String) return advance_string(rule, progress, byte);
  if (rule.text[progress.count++] != byte) return Outcome::Refused;
  return progress.count == std::ssize(rule.text) ? Outcome::Ends : Outcome::GoesOn;
}

}  // namespace penlight::tasks
