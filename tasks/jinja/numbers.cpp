// Python's `int` and `float` of a string, which read more forms than JSON has, and ignore the locale.

#include <charconv>
#include <limits>

#include "jinja/builtins.h"

namespace penlight::tasks::jinja {
namespace {

class Numeral {
 public:
  explicit Numeral(std::string_view text) : rest_(text) {}

  bool is_at_end() const { return rest_.empty(); }

  /// `word` is in lower case, and matches either.
  bool take(std::string_view word) {
    if (rest_.size() < word.size()) return false;
    for (size_t i = 0; i < word.size(); ++i) {
      if (lower(rest_[i]) != word[i]) return false;
    }
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string take_sign() { return take("+") || !take("-") ? "" : "-"; }

  /// Without leading zeros, if `is_whole`. One underscore may stand between two digits.
  std::string take_digits(int base, bool is_whole = true) {
    std::string digits;
    while (is_digit(0, base) || (!digits.empty() && is_digit(1, base) && take("_"))) {
      if (is_whole && digits == "0") digits.clear();
      digits += rest_.front();
      rest_.remove_prefix(1);
    }
    return digits;
  }

 private:
  static char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

  bool is_digit(size_t at, int base) const {
    constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyz";
    return at < rest_.size() && kDigits.find(lower(rest_[at])) < static_cast<size_t>(base);
  }

  std::string_view rest_;
};

}  // namespace

std::optional<int64_t> int_in(std::string_view text, int64_t base) {
  if (base < 0 || base == 1 || base > 36) return std::nullopt;
  Numeral numeral(text);
  std::string written = numeral.take_sign();
  int radix = base == 0 ? 10 : static_cast<int>(base);
  for (const auto& [prefix, its_base] : {std::pair{"0b", 2}, {"0o", 8}, {"0x", 16}}) {
    if ((base != 0 && base != its_base) || !numeral.take(prefix)) continue;
    radix = its_base;
    numeral.take("_");
    break;
  }
  const std::string digits = numeral.take_digits(radix);
  if (digits.empty() || !numeral.is_at_end()) return std::nullopt;
  written += digits;
  int64_t number = 0;
  if (std::from_chars(written.data(), written.data() + written.size(), number, radix).ec != std::errc{})
    wrong("an integer does not fit in 64 bits");
  return number;
}

std::optional<double> float_in(std::string_view text) {
  Numeral numeral(text);
  const double sign = numeral.take_sign().empty() ? 1 : -1;
  double size = std::numeric_limits<double>::infinity();
  if (numeral.take("nan")) {
    size = std::numeric_limits<double>::quiet_NaN();
  } else if (!numeral.take("infinity") && !numeral.take("inf")) {
    const std::string whole = numeral.take_digits(10);
    const std::string fraction = numeral.take(".") ? numeral.take_digits(10, false) : "";
    if (whole.empty() && fraction.empty()) return std::nullopt;
    std::string written = (whole.empty() ? "0" : whole) + "." + fraction + "0";
    if (numeral.take("e")) {
      written += "e" + numeral.take_sign();
      const std::string exponent = numeral.take_digits(10);
      if (exponent.empty()) return std::nullopt;
      written += exponent;
    }
    try {
      size = parse_json(written, {}, ErrorCode::InvalidArgument).get<double>();
    } catch (const Error&) {
      // It is in JSON's form by now, so it can only be too large.
      size = std::numeric_limits<double>::infinity();
    }
  }
  return numeral.is_at_end() ? std::optional(sign * size) : std::nullopt;
}

}  // namespace penlight::tasks::jinja
