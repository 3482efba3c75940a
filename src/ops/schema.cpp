#include "ops/schema.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

#include "ops/native_classes.h"

namespace penlight::impl {
namespace {

constexpr auto kTypeNames = std::to_array<std::pair<std::string_view, Type::Kind>>({
    {"Tensor", Type::Kind::Tensor},    {"int", Type::Kind::Int},       {"SymInt", Type::Kind::Int},
    {"ScalarType", Type::Kind::Int},   {"Layout", Type::Kind::Int},    {"QScheme", Type::Kind::Int},
    {"MemoryFormat", Type::Kind::Int}, {"float", Type::Kind::Float},   {"bool", Type::Kind::Bool},
    {"complex", Type::Kind::Complex},  {"Scalar", Type::Kind::Number}, {"str", Type::Kind::String},
    {"Device", Type::Kind::Device},    {"NoneType", Type::Kind::None}, {"Any", Type::Kind::Any},
    {"Generator", Type::Kind::Any},    {"SymBool", Type::Kind::Bool},  {"Dict", Type::Kind::Dict},
    {"Future", Type::Kind::Future},
});

constexpr auto kNamedIntegers = std::to_array<std::pair<std::string_view, int>>(
    {{"contiguous_format", 0}, {"strided", 0}, {"Mean", 1}, {"long", 4}});

class SchemaParser {
 public:
  explicit SchemaParser(std::string_view text) : text_(text), rest_(text) {}

  Schema parse() {
    Schema schema;
    schema.name = word();
    expect("::");
    schema.name += "::" + std::string(word());
    if (accept(".")) schema.overload = word();
    expect("(");
    bool keyword_only = false;
    separated(")", [&] {
      if (accept("*")) {
        keyword_only = true;
      } else if (accept("...")) {
        schema.is_variadic = true;
      } else {
        schema.arguments.push_back(argument());
        schema.arguments.back().keyword_only = keyword_only;
      }
    });
    expect("->");
    schema.result = argument().type;
    if (schema.result.kind == Type::Kind::Tuple && schema.result.arguments.size() < 2) {
      schema.result = schema.result.arguments.empty() ? Type{Type::Kind::None} : Type(schema.result.arguments[0]);
    }
    check(rest_.empty());
    return schema;
  }

 private:
  Argument argument() {
    Argument argument;
    argument.type = base_type();
    while (true) {
      if (accept("(")) {
        const std::string_view aliases = until(')');
        argument.is_written |= aliases.find('!') != std::string_view::npos;
      } else if (accept("[")) {
        const std::string_view size = until(']');
        std::from_chars(size.data(), size.data() + size.size(), argument.fixed_size);
        argument.type = {Type::Kind::List, {argument.type}};
      } else if (accept("?")) {
        argument.type = {Type::Kind::Optional, {argument.type}};
      } else {
        break;
      }
    }
    argument.name = word();
    if (accept("=")) {
      Value value = literal();
      if (argument.fixed_size > 0 && value.is_number()) value = Value::list(std::vector(argument.fixed_size, value));
      value.mark_as_state();  // Every call in the process shares it.
      argument.default_value = std::move(value);
    }
    return argument;
  }

  Type base_type() {
    Type type{Type::Kind::Tuple};
    const auto members = [&] { separated(")", [&] { type.arguments.push_back(argument().type); }); };
    if (accept("(")) {
      members();
      return type;
    }
    if (accept(kNativePrefix)) return native_type();
    const std::string_view name = word();
    const auto known = std::ranges::find(kTypeNames, name, [](const auto& entry) { return entry.first; });
    if (known == kTypeNames.end()) {
      check(!name.empty() && std::islower(name[0]) != 0);
      return {Type::Kind::Variable, {}, nullptr, std::string(name)};
    }
    type.kind = known->second;
    if (type.kind == Type::Kind::Dict || type.kind == Type::Kind::Future) {
      expect("(");
      members();
      check(type.arguments.size() == (type.kind == Type::Kind::Dict ? 2 : 1));
    }
    return type;
  }

  Type native_type() {
    std::string name = std::string(kNativePrefix).append(word());
    expect(".");
    const Class* definition = find_native_class(name.append(".").append(word()));
    check(definition != nullptr);
    return {Type::Kind::Class, {}, definition};
  }

  Value literal() {
    if (accept("None")) return {};
    if (accept("True")) return true;
    if (accept("False")) return false;
    if (accept("\"")) return unescaped(until('"'));
    if (accept("'")) return unescaped(until('\''));
    if (accept("[")) {
      std::vector<Value> items;
      separated("]", [&] { items.push_back(literal()); });
      return Value::list(std::move(items));
    }
    for (const auto& [name, value] : kNamedIntegers) {
      if (accept(name)) return value;
    }
    return number();
  }

  // Not strtod, whose decimal point follows the app's locale. Digits over a power of ten are exact for short numbers.
  Value number() {
    const std::string_view token = rest_.substr(0, rest_.find_first_not_of("0123456789+-.e"));
    rest_.remove_prefix(token.size());
    const size_t exponent_at = std::min(token.find('e'), token.size());
    std::string digits(token.substr(0, exponent_at));
    int64_t exponent = exponent_at < token.size() ? integer(token.substr(exponent_at + 1)) : 0;
    const size_t point = digits.find('.');
    if (point == std::string::npos && exponent_at == token.size()) return integer(digits);
    if (point != std::string::npos) exponent -= static_cast<int64_t>(digits.erase(point, 1).size() - point);
    const auto mantissa = static_cast<double>(integer(digits));
    const double scale = std::pow(10.0, std::abs(exponent));
    return exponent < 0 ? mantissa / scale : mantissa * scale;
  }

  int64_t integer(std::string_view digits) const {
    int64_t value = 0;
    const char* end = digits.data() + digits.size();
    const auto result = std::from_chars(digits.data() + (digits.starts_with('+') ? 1 : 0), end, value);
    check(result.ec == std::errc{} && result.ptr == end);
    return value;
  }

  static std::string unescaped(std::string_view quoted) {
    constexpr std::string_view kLetters = "ntrfv";
    constexpr std::string_view kControls = "\n\t\r\f\v";
    std::string text;
    for (size_t i = 0; i < quoted.size(); ++i) {
      const size_t letter = quoted[i] == '\\' && i + 1 < quoted.size() ? kLetters.find(quoted[++i]) : kLetters.size();
      text += letter < kLetters.size() ? kControls[letter] : quoted[i];
    }
    return text;
  }

  template <class Item>
  void separated(std::string_view close, Item item) {
    if (accept(close)) return;
    do {
      item();
    } while (accept(","));
    expect(close);
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) { check(accept(token)); }

  std::string_view word() {
    skip_spaces();
    size_t length = 0;
    while (length < rest_.size() && (std::isalnum(static_cast<uint8_t>(rest_[length])) != 0 || rest_[length] == '_')) {
      ++length;
    }
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }

  std::string_view until(char close) {
    const size_t length = rest_.find(close);
    check(length != std::string_view::npos);
    return std::exchange(rest_, rest_.substr(length + 1)).substr(0, length);
  }

  void check(bool condition) const { require(condition, "cannot read the schema \"{}\" at \"{}\"", text_, rest_); }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

Schema parse_schema(std::string_view text) { return SchemaParser(text).parse(); }

}  // namespace penlight::impl
