#include "program/builtins/text_forms.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "core/allowance.h"
#include "core/convert.h"
#include "values/dict.h"
#include "values/type.h"

namespace penlight::impl {
namespace {

std::string float_text(double value) {
  const int64_t whole = truncate_to_int(value);
  if (static_cast<double>(whole) != value) return fmt::format("{:.17g}", value);
  return fmt::format("{}{}.", whole == 0 && std::signbit(value) ? "-" : "", whole);
}

void append_text(std::string& text, const Value& value, int depth) {
  check_nesting(depth, "the value is");
  require_room(text.capacity());
  std::string_view separator;
  const auto append_item = [&](const Value& item, std::string_view next_separator) {
    text += separator;
    append_text(text, item, depth + 1);
    separator = next_separator;
  };
  switch (value.kind()) {
    case Value::Kind::String: text += value.to_text(); break;
    case Value::Kind::Float: text += float_text(value.to_double()); break;
    case Value::Kind::Complex: {
      const Scalar number = value.to_scalar();
      text += fmt::format("{}{}{}j", float_text(number.to_double()), number.imag() >= 0 ? '+' : '-',
                          float_text(std::abs(number.imag())));
      break;
    }
    case Value::Kind::List:
    case Value::Kind::Tuple: {
      const bool is_list = value.kind() == Value::Kind::List;
      text += is_list ? "[" : "(";
      for (const Value& item : value.items()) append_item(item, ", ");
      text += is_list ? "]" : value.items().size() == 1 ? ",)" : ")";
      break;
    }
    case Value::Kind::Dict:
      text += "{";
      for (const auto& [key, item] : value.to_dict().entries()) {
        append_item(key, ": ");
        append_item(item, ", ");
      }
      text += "}";
      break;
    default: text += to_string(value);
  }
}

}  // namespace

std::optional<double> parse_float(std::string_view text) {
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text == "inf" || text == "infinity") return sign * std::numeric_limits<double>::infinity();
  if (text == "nan") return std::numeric_limits<double>::quiet_NaN();

  const size_t mark = std::min(text.find_first_of("eE"), text.size());
  int32_t exponent = 0;
  if (mark < text.size()) {
    const char* end = text.data() + text.size();
    const auto read =
        std::from_chars(text.data() + mark + (text.substr(mark + 1).starts_with('+') ? 2 : 1), end, exponent);
    if (read.ec != std::errc{} || read.ptr != end) return std::nullopt;
  }
  // strtod rounds correctly, but takes its decimal point from the app's locale. So it is given none.
  std::string digits(text.substr(0, mark));
  int64_t decimals = 0;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    decimals = static_cast<int64_t>(digits.erase(point, 1).size() - point);
  }
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
  return sign * std::strtod(fmt::format("{}e{}", digits, exponent - decimals).c_str(), nullptr);
}

std::string script_text(const Value& value) {
  std::string text;
  append_text(text, value, 0);
  return text;
}

}  // namespace penlight::impl
