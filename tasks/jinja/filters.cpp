#include <algorithm>
#include <array>
#include <cmath>

#include "jinja/builtins.h"
#include "support/unicode.h"

namespace penlight::tasks::jinja {
namespace {

class Filters {
 public:
  Filters(Heap& heap, const Value& value, const Arguments& arguments)
      : heap_(heap), value_(value), arguments_(arguments) {}

  std::optional<Value> of_any(std::string_view name) {
    if (name == "default" || name == "d") {
      const bool is_missing = value_.is<Undefined>() || (arguments_.get(1, "boolean").is_true() && !value_.is_true());
      return is_missing ? arguments_.get(0, "default_value", heap_.text("")) : value_;
    }
    if (name == "tojson") return heap_.text(as_json(heap_, value_, arguments_));
    if (name == "int" || name == "float") return number(name == "int");
    if (name == "abs") return value_.to_double() < 0 ? apply_operator(heap_, "-", int64_t{0}, value_) : value_;
    if (name != "round") return std::nullopt;
    const double unit = std::pow(10, arguments_.get(0, "precision", int64_t{0}).to_double());
    const std::string how = arguments_.get(1, "method", heap_.text("")).to_text().bytes();
    const double scaled = value_.to_double() * unit;
    if (value_.is_integer() && unit >= 1 && (how.empty() || how == "common")) return value_;
    return (how == "ceil" ? std::ceil(scaled) : how == "floor" ? std::floor(scaled) : std::nearbyint(scaled)) / unit;
  }

  std::optional<Value> of_text(std::string_view name) {
    const auto text = [&] { return heap_.text(printed(heap_, value_)); };
    if (name == "string" || name == "safe") return text();
    if (name == "trim") return call_method(heap_, text(), "strip", arguments_);
    if (name == "upper" || name == "lower" || name == "capitalize" || name == "replace")
      return call_method(heap_, text(), name, arguments_);
    if (name == "title") return titled(text());
    if (name == "format") return interpolated(heap_, text().to_text(), arguments_.positional);
    if (name == "indent") return indented(text());
    if (name != "escape" && name != "e") return std::nullopt;
    static constexpr std::array<std::array<const char*, 2>, 5> kEntities = {
        {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {"\"", "&#34;"}}};
    Value escaped = text();
    for (const auto& [letter, entity] : kEntities)
      escaped = call_method(heap_, escaped, "replace", {{heap_.text(letter), heap_.text(entity)}});
    return escaped;
  }

  std::optional<Value> of_items(std::string_view name) {
    if (name == "length" || name == "count") return length();
    if (name == "items") return value_.is<Undefined>() ? heap_.list({}) : call_method(heap_, value_, "items", {});
    if (name == "list") return heap_.list(items());
    if (name == "first" || name == "last")
      return item_of(heap_, heap_.list(items()), int64_t{name == "first" ? 0 : -1}, {}, false);
    if (name == "reverse")
      return slice_of(heap_, value_.text() != nullptr ? value_ : heap_.list(items()), {}, {}, int64_t{-1});
    if (name == "join")
      return call_method(heap_, heap_.text(printed(heap_, arguments_.get(0, "d"))), "join",
                         {{heap_.list(keys(items(), arguments_.get(1, "attribute"), false))}});
    if (name == "map") return mapped();
    if (name.starts_with("select") || name.starts_with("reject"))
      return chosen(name.starts_with("select"), name.ends_with("attr"));
    if (name == "sort")
      return sorted(items(), arguments_.get(2, "attribute"), arguments_.get(1, "case_sensitive"),
                    arguments_.get(0, "reverse"));
    if (name == "min" || name == "max")
      return item_of(
          heap_, sorted(items(), arguments_.get(1, "attribute"), arguments_.get(0, "case_sensitive"), name == "max"),
          int64_t{0}, {}, false);
    if (name == "dictsort") {
      const bool is_by_value = heap_.equal(arguments_.get(1, "by"), heap_.text("value"));
      return sorted(call_method(heap_, value_, "items", {}).list()->items, int64_t{is_by_value ? 1 : 0},
                    arguments_.get(0, "case_sensitive"), arguments_.get(2, "reverse"));
    }
    if (name == "unique") return unique();
    if (name != "sum") return std::nullopt;
    Value total = arguments_.get(1, "start", int64_t{0});
    for (const Value& item : keys(items(), arguments_.get(0, "attribute"), false))
      total = apply_operator(heap_, "+", total, item);
    return total;
  }

 private:
  std::vector<Value> items() {
    const std::span<const Value> all = heap_.items_of(value_);
    return {all.begin(), all.end()};
  }

  Value length() {
    if (const List* list = value_.list()) return static_cast<int64_t>(list->items.size());
    if (value_.text() == nullptr) return static_cast<int64_t>(heap_.items_of(value_).size());
    heap_.spend_on(*value_.text());
    return static_cast<int64_t>(count_characters(value_.text()->bytes()));
  }

  Value number(bool is_whole) {
    Value given = value_;
    if (value_.text() != nullptr) {
      heap_.spend(value_.text()->size());
      const Value stripped = call_method(heap_, value_, "strip", {});
      const std::string& text = stripped.to_text().bytes();
      if (is_whole) {
        if (const auto whole = int_in(text, arguments_.get(1, "base", int64_t{10}).to_integer())) return *whole;
      }
      if (const auto number = float_in(text)) given = *number;
    }
    if (!given.is_number() || (is_whole && !std::isfinite(given.to_double())))
      return arguments_.get(0, "default", is_whole ? Value(int64_t{0}) : Value(0.0));
    if (!is_whole) return given.to_double();
    if (given.is_integer()) return given.to_integer();
    if (std::abs(given.to_double()) >= 0x1p63) wrong("an integer does not fit in 64 bits");
    return static_cast<int64_t>(given.to_double());
  }

  // Unlike Python's, Jinja's words go on after an underscore or a digit.
  Value titled(const Value& text) {
    MarkedText result;
    bool starts_word = true;
    for (const Value& letter : heap_.items_of(text)) {
      result.append(call_method(heap_, letter, starts_word ? "upper" : "lower", {}).to_text());
      const std::string& bytes = letter.to_text().bytes();
      starts_word = is_white_space(character_at(bytes, 0)) || bytes.find_first_of("-({[<") == 0;
    }
    return heap_.text(std::move(result));
  }

  Value indented(const Value& text) {
    const Value width = arguments_.get(0, "width", int64_t{4});
    const Value indent = width.is_integer() ? apply_operator(heap_, "*", heap_.text(" "), width) : width;
    MarkedText result;
    bool is_first = true;
    for (const Value& line :
         heap_.items_of(call_method(heap_, apply_operator(heap_, "~", text, heap_.text("\n")), "splitlines", {}))) {
      if (!is_first) result.append("\n");
      if (is_first ? arguments_.get(1, "first").is_true() : line.is_true() || arguments_.get(2, "blank").is_true())
        result.append(printed(heap_, indent));
      result.append(line.to_text());
      is_first = false;
    }
    return heap_.text(std::move(result));
  }

  // What a path such as "function.name" leads to in each item, or else the items themselves.
  std::vector<Value> keys(std::vector<Value> all, const Value& path, bool ignores_case) {
    const Value names = path.is_nothing()        ? heap_.list({})
                        : path.text() != nullptr ? call_method(heap_, path, "split", {{heap_.text(".")}})
                                                 : heap_.list({path});
    for (Value& item : all) {
      for (const Value& name : heap_.items_of(names)) {
        const bool is_index = name.text() != nullptr && call_method(heap_, name, "isdigit", {}).is_true();
        item = item_of(heap_, item, is_index ? apply_filter(heap_, "int", name, {}) : name, {}, false);
      }
      if (ignores_case && item.text() != nullptr) item = call_method(heap_, item, "lower", {});
    }
    return all;
  }

  Arguments arguments_after(size_t count) const {
    heap_.spend(arguments_.positional.size() + arguments_.named.size());
    return {{arguments_.positional.begin() + static_cast<ptrdiff_t>(std::min(count, arguments_.positional.size())),
             arguments_.positional.end()},
            arguments_.named};
  }

  Value mapped() {
    if (!value_.is_true()) return heap_.list({});
    const bool names_filter = !arguments_.positional.empty();
    std::vector<Value> results = keys(items(), names_filter ? Value() : arguments_.get(0, "attribute"), false);
    for (Value& item : results) {
      if (!names_filter) {
        if (item.is<Undefined>()) item = arguments_.get(0, "default");
        continue;
      }
      const std::string& filter = arguments_.positional[0].to_text().bytes();
      if (filter == "map") wrong("map can't apply itself");
      item = apply_filter(heap_, filter, item, arguments_after(1));
    }
    return heap_.list(std::move(results));
  }

  Value chosen(bool keeps_passing, bool has_path) {
    std::vector<Value> kept;
    const std::vector<Value> all = value_.is_true() ? items() : kept;
    const std::vector<Value> tested = keys(all, has_path ? arguments_.get(0, {}) : Value(), false);
    const Value test = arguments_.get(has_path ? 1 : 0, {});
    const Arguments rest = arguments_after(has_path ? 2 : 1);
    for (size_t i = 0; i < all.size(); ++i) {
      if ((test.is_nothing() ? tested[i].is_true() : passes_test(heap_, test.to_text().bytes(), tested[i], rest)) ==
          keeps_passing)
        kept.push_back(all[i]);
    }
    return heap_.list(std::move(kept));
  }

  Value sorted(const std::vector<Value>& all, const Value& path, const Value& minds_case, const Value& is_reversed) {
    const std::vector<Value> order = keys(all, path, !minds_case.is_true());
    std::vector<size_t> places(all.size());
    for (size_t i = 0; i < places.size(); ++i) places[i] = i;
    std::ranges::stable_sort(places, [&](size_t a, size_t b) {
      return is_reversed.is_true() ? heap_.less(order[b], order[a]) : heap_.less(order[a], order[b]);
    });
    std::vector<Value> results(all.size());
    std::ranges::transform(places, results.begin(), [&](size_t place) { return all[place]; });
    return heap_.list(std::move(results));
  }

  Value unique() {
    const std::vector<Value> all = items();
    const std::vector<Value> compared =
        keys(all, arguments_.get(1, "attribute"), !arguments_.get(0, "case_sensitive").is_true());
    Dict* first_of_each = heap_.dict();
    for (size_t i = 0; i < all.size(); ++i) {
      if (heap_.find(*first_of_each, compared[i]) == nullptr) first_of_each->entries.emplace_back(compared[i], all[i]);
    }
    return call_method(heap_, first_of_each, "values", {});
  }

  Heap& heap_;
  const Value& value_;
  const Arguments& arguments_;
};

}  // namespace

Value apply_filter(Heap& heap, std::string_view name, const Value& value, const Arguments& arguments) {
  Filters filters(heap, value, arguments);
  for (const auto family : {&Filters::of_text, &Filters::of_items, &Filters::of_any}) {
    if (std::optional<Value> result = (filters.*family)(name)) return std::move(*result);
  }
  wrong("the filter ", name, " is not supported");
}

}  // namespace penlight::tasks::jinja
