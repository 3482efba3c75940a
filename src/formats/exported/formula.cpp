#include "formats/exported/formula.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/allowance.h"
#include "program/builtins/text_forms.h"

namespace penlight::impl::exported {
namespace {

struct Infix {
  std::string_view token;
  std::string_view operation;
  int precedence;
};

constexpr int kComparison = 3;
constexpr int kShift = 7;  // It and those down to the comparisons work on bits.
constexpr int kPower = 10;

// A token comes before those that it starts with.
constexpr auto kInfixes = std::to_array<Infix>({
    {"or ", "or_", 1},         {"and ", "and_", 2},       {"|", "or_", 4},           {"^", "xor", 5},
    {"&", "and_", 6},          {"<<", "lshift", kShift},  {">>", "rshift", kShift},  {"==", "eq", kComparison},
    {"!=", "ne", kComparison}, {"<=", "le", kComparison}, {">=", "ge", kComparison}, {"<", "lt", kComparison},
    {">", "gt", kComparison},  {"+", "add", 8},           {"-", "sub", 8},           {"**", "pow", kPower},
    {"*", "mul", 9},           {"//", "floordiv", 9},     {"/", "truediv", 9},       {"%", "mod", 9},
});

using Renaming = std::pair<std::string_view, std::string_view>;

// These fold over two or more arguments.
constexpr auto kBinaryFunctions = std::to_array<Renaming>({
    {"Add", "add"},
    {"Mul", "mul"},
    {"FloorDiv", "floordiv"},
    {"CleanDiv", "floordiv"},
    {"Mod", "mod"},
    {"PythonMod", "mod"},
    {"Pow", "pow"},
    {"Max", "sym_max"},
    {"Min", "sym_min"},
    {"max", "sym_max"},
    {"min", "sym_min"},
    {"torch.sym_max", "sym_max"},
    {"torch.sym_min", "sym_min"},
});

constexpr auto kUnaryFunctions = std::to_array<Renaming>({
    {"Integer", "pos"},
    {"abs", "abs"},
    {"math.floor", "floor"},
    {"math.ceil", "ceil"},
    {"math.trunc", "trunc"},
    {"torch.sym_float", "sym_float"},
    {"torch._sym_sqrt", "sym_sqrt"},
    {"math.sqrt", "sym_sqrt"},
    {"round", "round"},
});

bool is_in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
}

// Products of two such numbers, and sums of those, can't overflow.
bool is_small(const Formula::Linear& form) {
  constexpr int64_t kLimit = int64_t{1} << 22;
  return form.factor > -kLimit && form.factor < kLimit && form.offset > -kLimit && form.offset < kLimit;
}

std::optional<Formula::Linear> combine(std::string_view operation, const Formula::Linear& a, const Formula::Linear& b) {
  if (!is_small(a) || !is_small(b)) return std::nullopt;
  const std::string symbol = a.symbol.empty() ? b.symbol : a.symbol;
  const bool both_vary = !a.symbol.empty() && !b.symbol.empty();
  if (operation == "mul" && !both_vary) {
    return {{symbol, a.factor * b.offset + b.factor * a.offset, a.offset * b.offset}};
  }
  if ((operation != "add" && operation != "sub") || (both_vary && a.symbol != b.symbol)) return std::nullopt;
  const int sign = operation == "add" ? 1 : -1;
  return {{symbol, a.factor + sign * b.factor, a.offset + sign * b.offset}};
}

}  // namespace

// Each method returns whether it could read its part.
class Formula::Parser {
 public:
  Parser(std::string_view text, std::vector<Step>& steps) : rest_(text), steps_(steps) {}

  bool whole() { return expression(0, 0) && rest_.empty(); }

 private:
  bool expression(int least_precedence, int depth) {
    if (depth >= limits().nesting || !operand(depth + 1)) return false;
    for (int previous = 0;;) {
      skip_spaces();
      const auto infix =
          std::ranges::find_if(kInfixes, [&](const Infix& each) { return rest_.starts_with(each.token); });
      if (least_precedence == 0 && accept("if "))
        return expression(1, depth + 1) && accept("else ") && expression(0, depth + 1) &&
               add(Step::Kind::Choice, "sym_ite");
      if (infix == kInfixes.end() || infix->precedence < least_precedence) return true;
      if (infix->precedence == kComparison && previous == kComparison) return false;  // Python would chain them.
      rest_.remove_prefix(infix->token.size());
      if (!expression(infix->precedence + (infix->precedence == kPower ? 0 : 1), depth + 1)) return false;
      const bool is_bitwise = infix->precedence > kComparison && infix->precedence <= kShift;
      add(is_bitwise ? Step::Kind::Bitwise : Step::Kind::Binary, infix->operation);
      previous = infix->precedence;
    }
  }

  bool operand(int depth) {
    if (accept("(")) return expression(0, depth) && accept(")");
    if (accept("-")) return expression(kPower, depth) && add(Step::Kind::Unary, "neg");
    if (accept("not ")) return expression(kComparison, depth) && add(Step::Kind::Unary, "sym_not");
    if (accept("Symbol('"))
      return add(Step::Kind::Symbol, take(rest_.find('\''))) && !take(rest_.find(')')).empty() && accept(")");
    if (rest_.starts_with("L[")) return input();
    if (!rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9') return number();
    const std::string_view name = word();
    if (name.empty()) return false;
    if (accept("(")) return call(name, depth);
    if (name == "True" || name == "False") return add(name == "True");
    return name == "math.inf" ? add(HUGE_VAL) : add(Step::Kind::Symbol, name);
  }

  bool number() {
    std::string text(word());
    if (text.ends_with('e')) text.append(take(1)).append(word());
    int64_t integer = 0;
    const auto read = std::from_chars(text.data(), text.data() + text.size(), integer);
    if (read.ptr == text.data() + text.size()) return read.ec == std::errc{} && add(integer);
    const std::optional<double> real = parse_float(text);
    return real && add(*real);
  }

  // Such as "L['inputs']['image'].size()[2]".
  bool input() {
    const std::string_view start = rest_;
    take(1);
    while (rest_.starts_with('[') || rest_.starts_with('.')) {
      if (rest_.starts_with('.')) {
        word();
        if (rest_.starts_with("()")) take(2);
        continue;
      }
      take(rest_.find(']'));
      if (!accept("]")) return false;
    }
    return add(Step::Kind::Symbol, start.substr(0, start.size() - rest_.size()));
  }

  bool call(std::string_view name, int depth) {
    if (!expression(0, depth)) return false;
    const auto unary = std::ranges::find(kUnaryFunctions, name, &Renaming::first);
    if (unary != kUnaryFunctions.end()) return add(Step::Kind::Unary, unary->second) && accept(")");
    const auto binary = std::ranges::find(kBinaryFunctions, name, &Renaming::first);
    if (binary == kBinaryFunctions.end()) return false;
    while (accept(",")) {
      if (!expression(0, depth)) return false;
      add(Step::Kind::Binary, binary->second);
    }
    return accept(")");
  }

  bool add(Step::Kind kind, std::string_view name) {
    steps_.push_back({kind, std::string(name)});
    return true;
  }

  bool add(const Scalar& number) {
    steps_.push_back({Step::Kind::Number, {}, number});
    return true;
  }

  std::string_view word() { return take(std::ranges::find_if_not(rest_, is_in_name) - rest_.begin()); }

  std::string_view take(size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_spaces() { take(rest_.find_first_not_of(' ')); }

  bool accept(std::string_view token) {
    skip_spaces();
    return rest_.starts_with(token) && !take(token.size()).empty();
  }

  std::string_view rest_;
  std::vector<Step>& steps_;
};

std::optional<Formula> Formula::parse(std::string_view text) {
  Formula formula;
  if (!Parser(text, formula.steps_).whole()) return std::nullopt;
  return formula;
}

std::optional<Formula::Linear> Formula::linear() const {
  std::vector<Linear> stack;
  for (const Step& step : steps_) {
    if (step.kind == Step::Kind::Number || step.kind == Step::Kind::Symbol) {
      if (!step.number.is_integral()) return std::nullopt;
      stack.push_back({step.name, step.kind == Step::Kind::Symbol ? 1 : 0, step.number.to_int()});
    } else if (step.name != "pos") {
      const Linear last = std::move(stack.back());
      if (step.kind == Step::Kind::Binary) stack.pop_back();
      std::optional<Linear> result = step.name == "neg"                ? combine("sub", {}, last)
                                     : step.kind == Step::Kind::Binary ? combine(step.name, stack.back(), last)
                                                                       : std::nullopt;
      if (!result) return std::nullopt;
      stack.back() = std::move(*result);
    }
  }
  return is_small(stack.back()) ? std::optional(stack.back()) : std::nullopt;
}

std::vector<std::string> Formula::symbols() const {
  std::vector<std::string> names;
  for (const Step& step : steps_) {
    if (step.kind == Step::Kind::Symbol) names.push_back(step.name);
  }
  return names;
}

std::optional<Slot> Formula::emit(Emitter& code, const Symbols& symbols) const {
  const auto is_unknown = [&](const Step& step) {
    return step.kind == Step::Kind::Symbol && !symbols.contains(step.name);
  };
  if (std::ranges::any_of(steps_, is_unknown)) return std::nullopt;
  std::vector<Slot> stack;
  for (const Step& step : steps_) {
    if (step.kind == Step::Kind::Number || step.kind == Step::Kind::Symbol) {
      stack.push_back(step.kind == Step::Kind::Number ? code.constant(step.number) : symbols.at(step.name));
      continue;
    }
    const size_t first = stack.size() - (step.kind == Step::Kind::Unary ? 1 : step.kind == Step::Kind::Choice ? 3 : 2);
    if (step.kind == Step::Kind::Choice) std::swap(stack[first], stack[first + 1]);  // Python has the condition second.
    // The kind tells `&` and `|` from `and` and `or`.
    const std::optional<Slot> result =
        code.arithmetic(step.name, std::span(stack).subspan(first),
                        step.kind == Step::Kind::Bitwise ? Type::Kind::Int : Type::Kind::Bool);
    if (!result) return std::nullopt;
    stack.resize(first);
    stack.push_back(*result);
  }
  return stack.back();
}

}  // namespace penlight::impl::exported
