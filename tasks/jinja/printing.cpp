#include <utf8proc.h>
#include <algorithm>
#include <cmath>

#include "jinja/builtins.h"
#include "support/unicode.h"

namespace penlight::tasks::jinja {
namespace {

std::string hex_escape(char letter, int32_t number, int digits) {
  std::string text = {'\\', letter};
  while (digits-- > 0) text += "0123456789abcdef"[number >> (4 * digits) & 15];
  return text;
}

// Writes Python's notation, or JSON's.
class Printer {
 public:
  explicit Printer(Heap& heap) : heap_(heap) {}

  MarkedText print(const Value& value) {
    add(value, 0);
    return std::move(text_);
  }

  bool is_json = false;
  bool is_ascii = false;
  bool sorts_keys = false;
  std::optional<MarkedText> indent;
  MarkedText comma{", "};
  MarkedText colon{": "};

 private:
  void add(const Value& value, int depth) {
    require_shallow(depth);
    heap_.spend(2);
    if (const MarkedText* text = value.text()) return add_quoted(*text);
    if (const List* list = value.list()) {
      const bool is_tuple = list->is_tuple && !is_json;
      const std::string_view closing = !is_tuple ? "]" : list->items.size() == 1 ? ",)" : ")";
      return add_each(is_tuple ? "(" : "[", closing, list->items.size(), depth,
                      [&](size_t i) { add(list->items[i], depth + 1); });
    }
    if (const Dict* dict = value.dict()) return add_dict(dict->entries, depth);
    text_.append(word_for(value));
  }

  std::string word_for(const Value& value) const {
    if (value.is<None>()) return is_json ? "null" : "None";
    if (value.is<bool>()) return value.is_true() ? (is_json ? "true" : "True") : is_json ? "false" : "False";
    if (value.is<int64_t>()) return std::to_string(value.to_integer());
    if (!value.is<double>() && is_json) wrong(value.describe(), " can't be written as JSON");
    if (!value.is<double>()) return value.is<Undefined>() ? "Undefined" : joined("<", value.describe(), ">");
    const double number = value.to_double();
    if (std::isnan(number)) return is_json ? "NaN" : "nan";
    return std::isinf(number) ? joined(number < 0 ? "-" : "", is_json ? "Infinity" : "inf") : Json(number).dump();
  }

  void add_dict(std::vector<std::pair<Value, Value>> entries, int depth) {
    if (sorts_keys)
      std::ranges::stable_sort(entries, [&](const auto& a, const auto& b) { return heap_.less(a.first, b.first); });
    add_each("{", "}", entries.size(), depth, [&](size_t i) {
      const Value& key = entries[i].first;
      add(is_json && key.text() == nullptr ? heap_.text(word_for(key)) : key, depth + 1);
      add_spent(colon);
      add(entries[i].second, depth + 1);
    });
  }

  template <class AddItem>
  void add_each(std::string_view opening, std::string_view closing, size_t count, int depth, const AddItem& add_item) {
    text_.append(opening);
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) add_spent(comma);
      start_line(depth + 1);
      add_item(i);
    }
    if (count > 0) start_line(depth);
    text_.append(closing);
  }

  void add_spent(const MarkedText& more) {
    heap_.spend(1 + more.size() / 16);
    text_.append(more);
  }

  void start_line(int depth) {
    if (!indent) return;
    text_.append("\n");
    while (depth-- > 0) add_spent(*indent);
  }

  void add_quoted(const MarkedText& text) {
    heap_.spend(text.size() / 4);
    const std::string& bytes = text.bytes();
    const bool needs_double = bytes.find('\'') != std::string::npos && bytes.find('"') == std::string::npos;
    const std::string_view quote = is_json || needs_double ? "\"" : "'";
    text_.append(quote);
    for (size_t at = 0; at < bytes.size();) {
      const bool is_marked = text.has_marks(at, 1);
      text_.append(escaped(next_character(bytes, at), quote[0]), is_marked);
    }
    text_.append(quote);
  }

  std::string escaped(int32_t character, char quote) const {
    const std::string_view named = is_json ? "\\\n\r\t\b\f" : "\\\n\r\t";
    if (character == quote) return {'\\', quote};
    if (const size_t found = character < 128 ? named.find(static_cast<char>(character)) : named.npos;
        found != named.npos)
      return {'\\', "\\nrtbf"[found]};
    if (is_json && is_ascii && character > 0xffff)
      return hex_escape('u', 0xd7c0 + (character >> 10), 4) + hex_escape('u', 0xdc00 + (character & 0x3ff), 4);
    if (is_json && (character < ' ' || (is_ascii && character > '~'))) return hex_escape('u', character, 4);
    const utf8proc_category_t category = utf8proc_category(character);
    if (!is_json && character != ' ' && (category == UTF8PROC_CATEGORY_CN || category >= UTF8PROC_CATEGORY_ZS))
      return character <= 0xff     ? hex_escape('x', character, 2)
             : character <= 0xffff ? hex_escape('u', character, 4)
                                   : hex_escape('U', character, 8);
    std::string itself;
    append_character(itself, character);
    return itself;
  }

  Heap& heap_;
  MarkedText text_;
};

}  // namespace

MarkedText printed(Heap& heap, const Value& value) {
  if (value.text() == nullptr) return value.is<Undefined>() ? MarkedText() : represented(heap, value);
  heap.spend_on(*value.text());
  return *value.text();
}

MarkedText represented(Heap& heap, const Value& value) { return Printer(heap).print(value); }

MarkedText as_json(Heap& heap, const Value& value, const Arguments& arguments) {
  Printer printer(heap);
  printer.is_json = true;
  printer.is_ascii = arguments.get(0, "ensure_ascii").is_true();
  printer.sorts_keys = arguments.get(3, "sort_keys").is_true();
  if (const Value indent = arguments.get(1, "indent"); !indent.is_nothing()) {
    printer.indent = (indent.is_integer() ? apply_operator(heap, "*", heap.text(" "), indent) : indent).to_text();
    printer.comma = MarkedText(",");
  }
  if (const Value separators = arguments.get(2, "separators"); !separators.is_nothing()) {
    const std::span<const Value> both = heap.items_of(separators);
    if (both.size() != 2) wrong("tojson takes two separators");
    printer.comma = both[0].to_text();
    printer.colon = both[1].to_text();
  }
  return printer.print(value);
}

}  // namespace penlight::tasks::jinja
