#include "jinja/value.h"

#include <algorithm>
#include <array>

#include "support/unicode.h"

namespace penlight::tasks::jinja {

bool Value::is_true() const {
  if (is_number()) return to_double() != 0;
  if (const MarkedText* held = text()) return held->size() > 0;
  if (const List* held = list()) return !held->items.empty();
  if (const Dict* held = dict()) return held->is_namespace || !held->entries.empty();
  return !is_nothing();
}

int64_t Value::to_integer() const {
  if (!is_integer()) wrong("expected an integer, got ", describe());
  return is<bool>() ? static_cast<int64_t>(*as<bool>()) : *as<int64_t>();
}

double Value::to_double() const {
  if (!is_number()) wrong("expected a number, got ", describe());
  return is<double>() ? *as<double>() : static_cast<double>(to_integer());
}

const MarkedText& Value::to_text() const {
  if (text() == nullptr) wrong("expected a string, got ", describe());
  return *text();
}

std::string Value::describe() const {
  static constexpr std::array kNames = {
      "something undefined", "None", "a bool", "an integer", "a float", "a string", "a list", "a dict", "a macro",
      "a function"};
  const auto* undefined = as<Undefined>();
  return undefined != nullptr && !undefined->name.empty() ? joined("the undefined ", undefined->name)
                                                          : kNames[held_.index()];
}

void Heap::spend(uint64_t steps) {
  if (steps > steps_left_) wrong("the template takes more than the limit of work for a conversation of this size");
  steps_left_ -= steps;
}

Value Heap::text(MarkedText text) {
  spend(2 + text.size() / 16);
  return std::make_shared<const MarkedText>(std::move(text));
}

Value Heap::list(std::vector<Value> items, bool is_tuple) {
  spend(2 + items.size());
  return static_cast<const List*>(&lists_.emplace_back(List{std::move(items), is_tuple}));
}

Dict* Heap::dict(bool is_namespace) {
  spend(2);
  return &dicts_.emplace_back(Dict{{}, is_namespace});
}

Value Heap::from_json(const Json& json, bool is_marked) {
  constexpr uint64_t kStepsForValue = 400;
  constexpr uint64_t kStepsForByte = 8;
  steps_left_ += kStepsForValue;
  if (json.is_string()) {
    steps_left_ += kStepsForByte * json.get_ref<const std::string&>().size();
    return text(json.get_ref<const std::string&>(), is_marked);
  }
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number()) return json.get<int64_t>();
  if (json.is_array()) {
    std::vector<Value> items;
    for (const Json& item : json) items.push_back(from_json(item, is_marked));
    return list(std::move(items));
  }
  if (!json.is_object()) return None();
  Dict* object = dict();
  for (const auto& [key, item] : json.get_ref<const Json::object_t&>())
    object->entries.emplace_back(from_json(key, is_marked), from_json(item, is_marked));
  return object;
}

Value* Heap::find(Dict& dict, const Value& key) {
  const auto found = std::ranges::find_if(dict.entries, [&](const auto& entry) { return equal(entry.first, key); });
  return found == dict.entries.end() ? nullptr : &found->second;
}

void Heap::set(Dict& dict, const Value& key, Value value) {
  if (Value* known = find(dict, key)) {
    *known = std::move(value);
  } else {
    dict.entries.emplace_back(key, std::move(value));
  }
}

std::span<const Value> Heap::items_of(const Value& value) {
  if (const List* held = value.list()) {
    spend(held->items.size());
    return held->items;
  }
  std::vector<Value> items;
  if (const Dict* held = value.dict()) {
    for (const auto& [key, item] : held->entries) items.push_back(key);
  } else if (const MarkedText* letters = value.text()) {
    for (size_t at = 0; at < letters->size(); at += items.back().to_text().size())
      items.push_back(text(letters->part(at, character_length(letters->bytes(), at))));
  } else if (!value.is<Undefined>()) {
    wrong(value.describe(), " has no items");
  }
  return list(std::move(items)).list()->items;
}

bool Heap::equal(const Value& a, const Value& b, int depth) {
  require_shallow(depth);
  spend(1);
  if (a.is_integer() && b.is_integer()) return a.to_integer() == b.to_integer();
  if (a.is_number() && b.is_number()) return a.to_double() == b.to_double();
  if (a.text() != nullptr && b.text() != nullptr) {
    if (a.text()->size() == b.text()->size()) spend_on(*a.text());
    return a.text()->bytes() == b.text()->bytes();
  }
  const auto are_equal = [&](const Value& x, const Value& y) { return equal(x, y, depth + 1); };
  if (a.list() != nullptr && b.list() != nullptr)
    return a.list()->is_tuple == b.list()->is_tuple && std::ranges::equal(a.list()->items, b.list()->items, are_equal);
  if (a.dict() == nullptr || b.dict() == nullptr)
    return a.is_nothing() && b.is_nothing() && a.is<None>() == b.is<None>();
  const auto is_in_b = [&](const auto& entry) {
    return std::ranges::any_of(b.dict()->entries, [&](const auto& other) {
      return are_equal(entry.first, other.first) && are_equal(entry.second, other.second);
    });
  };
  return a.dict() == b.dict() ||
         (a.dict()->entries.size() == b.dict()->entries.size() && std::ranges::all_of(a.dict()->entries, is_in_b));
}

bool Heap::less(const Value& a, const Value& b, int depth) {
  require_shallow(depth);
  spend(1);
  if (a.is_integer() && b.is_integer()) return a.to_integer() < b.to_integer();
  if (a.is_number() && b.is_number()) return a.to_double() < b.to_double();
  if (a.text() != nullptr && b.text() != nullptr) {
    spend(std::min(a.text()->size(), b.text()->size()) / 16);
    return a.text()->bytes() < b.text()->bytes();
  }
  if (a.list() == nullptr || b.list() == nullptr) wrong(a.describe(), " and ", b.describe(), " have no order");
  return std::ranges::lexicographical_compare(a.list()->items, b.list()->items,
                                              [&](const Value& x, const Value& y) { return less(x, y, depth + 1); });
}

Value Arguments::get(size_t position, std::string_view name, const Value& otherwise) const {
  if (position < positional.size()) return positional[position];
  const auto found = std::ranges::find(named, name, &std::pair<std::string_view, Value>::first);
  return found != named.end() ? found->second : otherwise;
}

void require_shallow(int depth) {
  if (depth > kDeepest) wrong("values or calls are nested more than ", kDeepest, " deep");
}

}  // namespace penlight::tasks::jinja
