#include <utf8proc.h>
#include <algorithm>
#include <array>

#include "jinja/builtins.h"
#include "support/unicode.h"

namespace penlight::tasks::jinja {
namespace {

constexpr size_t kNowhere = std::string::npos;

// Python's, which takes in the separators of files and records too.
bool is_space(int32_t character) { return is_white_space(character) || (character >= 0x1c && character <= 0x1f); }

bool is_cased(int32_t character) {
  const utf8proc_category_t category = utf8proc_category(character);
  return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
}

class StringMethods {
 public:
  StringMethods(Heap& heap, const MarkedText& text, const Arguments& arguments)
      : heap_(heap), text_(text), bytes_(text.bytes()), arguments_(arguments) {}

  Value call(std::string_view name) {
    const Value first = arguments_.get(0, {});
    heap_.spend(bytes_.size() / 8 * (1 + (first.text() != nullptr ? first.text()->size() / 256 : 0)));
    if (name.ends_with("strip")) return strip(name != "rstrip", name != "lstrip");
    if (name.ends_with("split")) return split(name == "rsplit");
    if (name == "splitlines") return lines();
    if (name.ends_with("swith")) return has_end(name == "startswith");
    if (name == "upper" || name == "lower" || name == "title" || name == "capitalize") return recased(name);
    if (name == "replace") return replace();
    if (name == "join") return join();
    if (name == "format") return format();
    if (name == "count") return static_cast<int64_t>(places_of(first.to_text().bytes(), -1, false).size());
    if (name.ends_with("find")) return find(name == "rfind");
    if (name == "isspace") return all_are(is_space);
    if (name == "isdigit")
      return all_are([](int32_t character) { return utf8proc_category(character) == UTF8PROC_CATEGORY_ND; });
    const std::string& affix = first.to_text().bytes();
    if (name == "removeprefix") return part(bytes_.starts_with(affix) ? affix.size() : 0, bytes_.size());
    return part(0, bytes_.size() - (bytes_.ends_with(affix) ? affix.size() : 0));
  }

 private:
  Value part(size_t first, size_t end) { return heap_.text(text_.part(first, end - first)); }

  bool all_are(bool (*test)(int32_t)) const {
    for (size_t at = 0; at < bytes_.size();) {
      if (!test(next_character(bytes_, at))) return false;
    }
    return !bytes_.empty();
  }

  Value strip(bool left, bool right) {
    const Value letters = arguments_.get(0, "chars");
    const auto goes = [&](size_t at) {
      if (letters.is_nothing()) return is_space(character_at(bytes_, at));
      heap_.spend_on(letters.to_text());
      return letters.to_text().bytes().find(bytes_.substr(at, character_length(bytes_, at))) != kNowhere;
    };
    size_t first = 0;
    size_t end = bytes_.size();
    while (left && first < end && goes(first)) first += character_length(bytes_, first);
    while (right && end > first && goes(previous_character(bytes_, end))) end = previous_character(bytes_, end);
    return part(first, end);
  }

  // At most `most` of them unless that is negative, in the order of the text.
  std::vector<size_t> places_of(const std::string& wanted, int64_t most, bool from_end) const {
    std::vector<size_t> places;
    for (size_t at = from_end ? bytes_.size() : 0; std::ssize(places) != most && at <= bytes_.size();) {
      const size_t found = !from_end             ? bytes_.find(wanted, at)
                           : at >= wanted.size() ? bytes_.rfind(wanted, at - wanted.size())
                                                 : kNowhere;
      if (found == kNowhere) break;
      places.push_back(found);
      at = from_end ? found : found + (wanted.empty() ? character_length(bytes_, found) : wanted.size());
    }
    if (from_end) std::ranges::reverse(places);
    return places;
  }

  Value split(bool from_end) {
    const Value separator = arguments_.get(0, "sep");
    const int64_t most = arguments_.get(1, "maxsplit", int64_t{-1}).to_integer();
    if (separator.is_nothing()) return words(most, from_end);
    const std::string& wanted = separator.to_text().bytes();
    if (wanted.empty()) wrong("a separator can't be empty");
    std::vector<Value> parts;
    size_t first = 0;
    for (const size_t place : places_of(wanted, most, from_end))
      parts.push_back(part(std::exchange(first, place + wanted.size()), place));
    parts.push_back(part(first, bytes_.size()));
    return heap_.list(std::move(parts));
  }

  Value words(int64_t most, bool from_end) {
    std::vector<std::pair<size_t, size_t>> spans;
    for (size_t at = 0, first = 0; at < bytes_.size(); first = at) {
      if (is_space(next_character(bytes_, at))) continue;
      if (spans.empty() || spans.back().second != first) spans.emplace_back(first, at);
      spans.back().second = at;
    }
    if (most >= 0 && most < std::ssize(spans) && from_end) {
      spans.erase(spans.begin(), spans.end() - most - 1);
      spans.front().first = 0;
    } else if (most >= 0 && most < std::ssize(spans)) {
      spans.resize(most + 1);
      spans.back().second = bytes_.size();
    }
    std::vector<Value> parts;
    parts.reserve(spans.size());
    for (const auto& [first, end] : spans) parts.push_back(part(first, end));
    return heap_.list(std::move(parts));
  }

  Value lines() {
    static constexpr std::array kBreaks = {0xa, 0xb, 0xc, 0xd, 0x1c, 0x1d, 0x1e, 0x85, 0x2028, 0x2029};
    std::vector<Value> parts;
    size_t first = 0;
    for (size_t at = 0, end = 0; at < bytes_.size(); end = at) {
      if (bytes_.substr(at).starts_with("\r\n")) ++at;
      if (std::ranges::count(kBreaks, next_character(bytes_, at)) > 0)
        parts.push_back(part(std::exchange(first, at), arguments_.get(0, "keepends").is_true() ? at : end));
    }
    if (first < bytes_.size()) parts.push_back(part(first, bytes_.size()));
    return heap_.list(std::move(parts));
  }

  Value has_end(bool at_start) {
    const Value given = arguments_.get(0, {});
    return std::ranges::any_of(
        given.list() != nullptr ? heap_.items_of(given) : std::span(&given, 1), [&](const Value& end) {
          heap_.spend_on(end.to_text());
          return at_start ? bytes_.starts_with(end.to_text().bytes()) : bytes_.ends_with(end.to_text().bytes());
        });
  }

  Value find(bool from_end) {
    const Value rest = slice_of(heap_, heap_.text(text_), arguments_.get(1, {}), arguments_.get(2, {}), {});
    const Value before = slice_of(heap_, heap_.text(text_), {}, arguments_.get(1, {}, int64_t{0}), {});
    const std::string_view searched = rest.to_text().bytes();
    const Value wanted = arguments_.get(0, {});
    const size_t place = from_end ? searched.rfind(wanted.to_text().bytes()) : searched.find(wanted.to_text().bytes());
    return place == kNowhere ? int64_t{-1}
                             : static_cast<int64_t>(count_characters(before.to_text().bytes()) +
                                                    count_characters(searched.substr(0, place)));
  }

  Value recased(std::string_view how) {
    heap_.spend(bytes_.size() / 2);
    MarkedText result;
    bool starts_word = true;
    for (size_t at = 0; at < bytes_.size(); at += character_length(bytes_, at)) {
      const std::string_view letter = bytes_.substr(at, character_length(bytes_, at));
      const bool is_upper = how == "upper" || (how == "title" && starts_word) || (how == "capitalize" && at == 0);
      result.append(is_upper ? uppercase(letter) : lowercase(letter), text_.has_marks(at, letter.size()));
      starts_word = !is_cased(character_at(bytes_, at));
    }
    return heap_.text(std::move(result));
  }

  Value replace() {
    const Value old = arguments_.get(0, "old");
    const Value most = arguments_.get(2, "count");
    MarkedText result;
    size_t first = 0;
    for (const size_t place : places_of(old.to_text().bytes(), most.is_nothing() ? -1 : most.to_integer(), false)) {
      result.append(text_.part(first, place - first));
      result.append(printed(heap_, arguments_.get(1, "new")));
      first = place + old.to_text().size();
    }
    result.append(text_.part(first));
    return heap_.text(std::move(result));
  }

  Value join() {
    MarkedText result;
    bool is_first = true;
    for (const Value& item : heap_.items_of(arguments_.get(0, {}))) {
      heap_.spend_on(text_);
      if (!std::exchange(is_first, false)) result.append(text_);
      result.append(printed(heap_, item));
    }
    return heap_.text(std::move(result));
  }

  Value format() {
    MarkedText result;
    size_t next = 0;
    for (size_t at = 0; at < bytes_.size(); ++at) {
      const bool is_doubled = bytes_.substr(at).starts_with("{{") || bytes_.substr(at).starts_with("}}");
      if (is_doubled || bytes_[at] != '{') {
        result.append(text_.part(is_doubled ? at++ : at, 1));
        continue;
      }
      const std::string_view field = bytes_.substr(at + 1, bytes_.find('}', at) - at - 1);
      const size_t position = field.empty()                                             ? next++
                              : field.size() == 1 && field[0] >= '0' && field[0] <= '9' ? field[0] - '0'
                                                                                        : kNowhere;
      const Value value = arguments_.get(position, field, Builtin());
      if (value.is<Builtin>()) wrong("format has no value for a field, or the field has a form that is not supported");
      result.append(printed(heap_, value));
      at += field.size() + 1;
    }
    return heap_.text(std::move(result));
  }

  Heap& heap_;
  const MarkedText& text_;
  std::string_view bytes_;
  const Arguments& arguments_;
};

Value call_dict_method(Heap& heap, Dict& dict, std::string_view name, const Arguments& arguments) {
  if (name == "get") {
    const Value* found = heap.find(dict, arguments.get(0, {}));
    return found != nullptr ? *found : arguments.get(1, {}, None());
  }
  std::vector<Value> items;
  items.reserve(dict.entries.size());
  for (const auto& [key, value] : dict.entries)
    items.push_back(name == "keys" ? key : name == "values" ? value : heap.list({key, value}, true));
  return heap.list(std::move(items));
}

Value call_list_method(Heap& heap, const List& list, std::string_view name, const Value& wanted) {
  const auto is_wanted = [&](const Value& item) { return heap.equal(item, wanted); };
  if (name == "count") return static_cast<int64_t>(std::ranges::count_if(list.items, is_wanted));
  const auto found = std::ranges::find_if(list.items, is_wanted);
  if (found == list.items.end()) wrong("the list has no such item");
  return static_cast<int64_t>(found - list.items.begin());
}

}  // namespace

// Those that change their object are left out, as they are in transformers' sandbox.
std::optional<Builtin> method_of(const Value& object, std::string_view name) {
  static constexpr auto kOfStrings = std::to_array<std::string_view>(
      {"strip", "lstrip", "rstrip",  "split",      "rsplit",       "splitlines",  "startswith", "endswith",
       "upper", "lower",  "title",   "capitalize", "replace",      "join",        "format",     "count",
       "find",  "rfind",  "isspace", "isdigit",    "removeprefix", "removesuffix"});
  static constexpr auto kOfDicts = std::to_array<std::string_view>({"get", "items", "keys", "values"});
  static constexpr auto kOfLists = std::to_array<std::string_view>({"count", "index"});
  std::span<const std::string_view> names;
  if (object.text() != nullptr) names = kOfStrings;
  if (object.dict() != nullptr && !object.dict()->is_namespace) names = kOfDicts;
  if (object.list() != nullptr) names = kOfLists;
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(Builtin{*found});
}

Value call_method(Heap& heap, const Value& object, std::string_view name, const Arguments& arguments) {
  if (!method_of(object, name)) wrong(object.describe(), " has no method ", name);
  if (const MarkedText* text = object.text()) return StringMethods(heap, *text, arguments).call(name);
  if (Dict* dict = object.dict()) return call_dict_method(heap, *dict, name, arguments);
  return call_list_method(heap, *object.list(), name, arguments.get(0, {}));
}

Value interpolated(Heap& heap, const MarkedText& format, std::span<const Value> values) {
  MarkedText result;
  const std::string& bytes = format.bytes();
  heap.spend(bytes.size());
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (bytes[at] != '%' || bytes[++at] == '%') {
      result.append(format.part(at, 1));
      continue;
    }
    if (values.empty() || (bytes[at] != 's' && bytes[at] != 'd' && bytes[at] != 'r'))
      wrong("a format lacks a value, or has more than %s, %d and %r");
    result.append(bytes[at] == 'r' ? represented(heap, values[0])
                                   : printed(heap, bytes[at] == 'd' ? values[0].to_integer() : values[0]));
    values = values.subspan(1);
  }
  return heap.text(std::move(result));
}

}  // namespace penlight::tasks::jinja
