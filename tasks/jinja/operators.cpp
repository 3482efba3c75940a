#include <algorithm>
#include <cmath>

#include "jinja/builtins.h"
#include "support/unicode.h"

namespace penlight::tasks::jinja {
namespace {

int64_t integer_result(std::string_view name, int64_t a, int64_t b) {
  int64_t result = 1;
  bool overflows = false;
  if (name == "+") overflows = __builtin_add_overflow(a, b, &result);
  if (name == "-") overflows = __builtin_sub_overflow(a, b, &result);
  if (name == "*") overflows = __builtin_mul_overflow(a, b, &result);
  // A base that has not overflowed after 64 steps repeats itself every second one.
  for (int64_t i = name != "**" ? 0 : b > 64 ? 64 + b % 2 : b; i > 0; --i)
    overflows |= __builtin_mul_overflow(result, a, &result);
  if (overflows || (a == INT64_MIN && b == -1)) wrong("an integer does not fit in 64 bits");
  if (name != "//" && name != "%") return result;
  const bool is_rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return name == "//" ? a / b - (is_rounded_up ? 1 : 0) : a % b + (is_rounded_up ? b : 0);
}

Value number_result(std::string_view name, const Value& left, const Value& right) {
  const double a = left.to_double();
  const double b = right.to_double();
  if (b == 0 && (name == "/" || name == "//" || name == "%")) wrong("division by zero");
  if (left.is_integer() && right.is_integer() && name != "/" && (name != "**" || b >= 0))
    return integer_result(name, left.to_integer(), right.to_integer());
  if (name == "+" || name == "-") return name == "+" ? a + b : a - b;
  if (name == "*" || name == "/") return name == "*" ? a * b : a / b;
  return name == "**" ? std::pow(a, b) : name == "//" ? std::floor(a / b) : a - b * std::floor(a / b);
}

bool contains(Heap& heap, const Value& whole, const Value& part) {
  if (const MarkedText* text = whole.text()) {
    heap.spend(text->size() / 16 * (1 + part.to_text().size() / 256));
    return text->bytes().find(part.to_text().bytes()) != std::string::npos;
  }
  if (Dict* dict = whole.dict()) return heap.find(*dict, part) != nullptr;
  return std::ranges::any_of(heap.items_of(whole), [&](const Value& item) { return heap.equal(item, part); });
}

Value repeated(Heap& heap, const Value& sequence, int64_t count) {
  MarkedText text;
  std::vector<Value> items;
  for (int64_t i = 0; i < count; ++i) {
    heap.spend(1);
    if (sequence.text() != nullptr) {
      text.append(printed(heap, sequence));
    } else {
      std::ranges::copy(heap.items_of(sequence), std::back_inserter(items));
    }
  }
  return sequence.text() != nullptr ? heap.text(std::move(text)) : heap.list(std::move(items));
}

std::optional<bool> compared(Heap& heap, std::string_view name, const Value& a, const Value& b) {
  if (name == "==" || name == "!=") return heap.equal(a, b) == (name == "==");
  if (name == "in" || name == "not in") return contains(heap, b, a) == (name == "in");
  if (name[0] != '<' && name[0] != '>') return std::nullopt;
  return (name[0] == '<' ? heap.less(a, b) : heap.less(b, a)) || (name.size() == 2 && heap.equal(a, b));
}

// Where each character starts, and then the end.
std::vector<size_t> character_starts(Heap& heap, const MarkedText& text) {
  heap.spend(text.size() / 4);
  std::vector<size_t> starts = {0};
  while (starts.back() < text.size()) starts.push_back(starts.back() + character_length(text.bytes(), starts.back()));
  return starts;
}

}  // namespace

Value apply_operator(Heap& heap, std::string_view name, const Value& a, const Value& b) {
  if (const std::optional<bool> result = compared(heap, name, a, b)) return *result;
  if (name == "~" || (name == "+" && a.text() != nullptr && b.text() != nullptr)) {
    MarkedText text = a.text() != nullptr ? *a.text() : printed(heap, a);
    text.append(printed(heap, b));
    return heap.text(std::move(text));
  }
  if (a.is_number() && b.is_number()) return number_result(name, a, b);
  if (name == "+" && a.list() != nullptr && b.list() != nullptr) {
    std::vector<Value> items = a.list()->items;
    items.insert(items.end(), b.list()->items.begin(), b.list()->items.end());
    return heap.list(std::move(items), a.list()->is_tuple);
  }
  const auto is_sequence = [](const Value& value) { return value.text() != nullptr || value.list() != nullptr; };
  if (name == "*" && is_sequence(a) && b.is_integer()) return repeated(heap, a, b.to_integer());
  if (name == "*" && is_sequence(b) && a.is_integer()) return repeated(heap, b, a.to_integer());
  if (name != "%" || a.text() == nullptr) wrong("there is no ", name, " of ", a.describe(), " and ", b.describe());
  return interpolated(heap, *a.text(), b.list() != nullptr && b.list()->is_tuple ? heap.items_of(b) : std::span(&b, 1));
}

Value item_of(Heap& heap, const Value& object, const Value& key, std::string_view name, bool is_attribute) {
  if (object.is<Undefined>()) wrong(object.describe(), " has no members");
  const std::optional<Builtin> method = key.text() != nullptr ? method_of(object, key.text()->bytes()) : std::nullopt;
  const Value* entry = object.dict() != nullptr ? heap.find(*object.dict(), key) : nullptr;
  if (method && (is_attribute || entry == nullptr)) return *method;
  if (entry != nullptr) return *entry;
  if (!key.is_integer() || (object.list() == nullptr && object.text() == nullptr)) return Undefined{name};
  const std::vector<size_t> starts =
      object.text() != nullptr ? character_starts(heap, *object.text()) : std::vector<size_t>();
  const int64_t size = object.text() != nullptr ? std::ssize(starts) - 1 : std::ssize(object.list()->items);
  const int64_t index = key.to_integer() + (key.to_integer() < 0 ? size : 0);
  if (index < 0 || index >= size) return Undefined{name};
  return object.list() != nullptr ? object.list()->items[index]
                                  : heap.text(object.text()->part(starts[index], starts[index + 1] - starts[index]));
}

Value slice_of(Heap& heap, const Value& object, const Value& start, const Value& end, const Value& step) {
  const MarkedText* text = object.text();
  if (text == nullptr && object.list() == nullptr) wrong(object.describe(), " can't be sliced");
  const std::vector<size_t> starts = text != nullptr ? character_starts(heap, *text) : std::vector<size_t>();
  const int64_t size = text != nullptr ? std::ssize(starts) - 1 : std::ssize(object.list()->items);
  const int64_t stride = step.is_nothing() ? 1 : std::clamp<int64_t>(step.to_integer(), -size - 1, size + 1);
  if (stride == 0) wrong("a slice's step can't be 0");
  const int64_t least = stride < 0 ? -1 : 0;
  const auto bound = [&](const Value& given, bool is_low) {
    if (given.is_nothing()) return is_low ? least : least + size;
    return std::clamp(given.to_integer() + (given.to_integer() < 0 ? size : 0), least, least + size);
  };
  MarkedText letters;
  std::vector<Value> items;
  for (int64_t i = bound(start, stride > 0), last = bound(end, stride < 0); stride > 0 ? i < last : i > last;
       i += stride) {
    if (text != nullptr) {
      letters.append(text->part(starts[i], starts[i + 1] - starts[i]));
    } else {
      items.push_back(object.list()->items[i]);
    }
  }
  return text != nullptr ? heap.text(std::move(letters)) : heap.list(std::move(items), object.list()->is_tuple);
}

}  // namespace penlight::tasks::jinja
