#include <algorithm>
#include <array>
#include <ctime>

#include "jinja/builtins.h"
#include "support/unicode.h"

namespace penlight::tasks::jinja {
namespace {

std::optional<bool> has_type(std::string_view name, const Value& value) {
  const Dict* dict = value.dict();
  const bool is_mapping = dict != nullptr && !dict->is_namespace;
  if (name == "defined" || name == "undefined") return value.is<Undefined>() == (name == "undefined");
  if (name == "true" || name == "false") return value.is<bool>() && value.is_true() == (name == "true");
  if (name == "iterable" || name == "sequence")
    return is_mapping || value.list() != nullptr || value.text() != nullptr || value.is<Undefined>();
  if (name == "none") return value.is<None>();
  if (name == "string") return value.text() != nullptr;
  if (name == "mapping") return is_mapping;
  if (name == "number") return value.is_number();
  if (name == "integer") return value.is<int64_t>();
  if (name == "float") return value.is<double>();
  if (name == "boolean") return value.is<bool>();
  if (name == "callable") return value.is<Builtin>() || value.is<const Node*>();
  return std::nullopt;
}

Value range(Heap& heap, const Arguments& arguments) {
  constexpr size_t kLongest = 100'000;  // As in Jinja's sandbox.
  const bool has_start = arguments.positional.size() > 1;
  const int64_t end = arguments.get(has_start ? 1 : 0, {}).to_integer();
  const int64_t step = arguments.get(2, {}, int64_t{1}).to_integer();
  std::vector<Value> numbers;
  for (int64_t i = has_start ? arguments.positional[0].to_integer() : 0; step > 0 ? i < end : i > end;) {
    if (step == 0 || numbers.size() == kLongest) wrong("a range has more than the limit of ", kLongest, " numbers");
    numbers.emplace_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return heap.list(std::move(numbers));
}

Value time_now(Heap& heap, const MarkedText& format) {
  heap.spend(100 + format.size());
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::array<char, 256> text{};
  return heap.text(
      repaired_utf8({text.data(), std::strftime(text.data(), text.size(), format.bytes().c_str(), &local)}),
      format.has_marks());
}

}  // namespace

bool passes_test(Heap& heap, std::string_view name, const Value& value, const Arguments& arguments) {
  static constexpr auto kComparisons =
      std::to_array<std::pair<std::string_view, std::string_view>>({{"eq", "=="},
                                                                    {"equalto", "=="},
                                                                    {"ne", "!="},
                                                                    {"lt", "<"},
                                                                    {"lessthan", "<"},
                                                                    {"le", "<="},
                                                                    {"gt", ">"},
                                                                    {"greaterthan", ">"},
                                                                    {"ge", ">="},
                                                                    {"in", "in"}});
  if (const std::optional<bool> result = has_type(name, value)) return *result;
  const Value other = arguments.get(0, {});
  for (const auto& [word, symbol] : kComparisons) {
    if (name == word || name == symbol) return apply_operator(heap, symbol, value, other).is_true();
  }
  if (name == "sameas") return value.describe() == other.describe() && heap.equal(value, other);
  if (name == "odd" || name == "even") return apply_operator(heap, "%", value, int64_t{2}).is_true() == (name == "odd");
  if (name == "divisibleby") return !apply_operator(heap, "%", value, other).is_true();
  if (name != "lower" && name != "upper") wrong("the test ", name, " is not supported");
  return heap.equal(value, apply_filter(heap, name, value, {})) &&
         !heap.equal(value, apply_filter(heap, name == "lower" ? "upper" : "lower", value, {}));
}

std::optional<Builtin> function_named(std::string_view name) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"range", "dict", "namespace", "raise_exception", "strftime_now"});
  const auto found = std::ranges::find(kNames, name);
  return found == kNames.end() ? std::nullopt : std::optional(Builtin{*found});
}

Value call_function(Heap& heap, std::string_view name, const Arguments& arguments) {
  if (!function_named(name)) wrong("the method ", name, " can be called only on its object");
  if (name == "range") return range(heap, arguments);
  if (name == "strftime_now") return time_now(heap, arguments.get(0, "format").to_text());
  if (name == "raise_exception")
    fail(ErrorCode::Raised,
         "the chat template refuses the conversation: ", printed(heap, arguments.get(0, "message")).bytes());
  Dict* dict = heap.dict(name == "namespace");
  for (const Value& given : arguments.positional) {
    if (given.dict() == nullptr) wrong(name, "() takes dicts, not ", given.describe());
    for (const auto& [key, value] : given.dict()->entries) heap.set(*dict, key, value);
  }
  for (const auto& [key, value] : arguments.named) heap.set(*dict, heap.text(std::string(key)), value);
  return dict;
}

}  // namespace penlight::tasks::jinja
