#pragma once

#include <concepts>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <variant>

#include "jinja/syntax.h"
#include "support/failure.h"
#include "support/json.h"
#include "support/marked_text.h"

namespace penlight::tasks::jinja {

struct List;
struct Dict;

/// What a name or a member that does not exist gives. It prints as nothing, and is an error to compute with.
struct Undefined {
  std::string_view name = {};
};
struct None {};
/// A built-in function or method, as a value.
struct Builtin {
  std::string_view name;
};

/// One of Python's values. Lists and dicts belong to a Heap.
class Value {
 public:
  using Text = std::shared_ptr<const MarkedText>;

  Value() = default;
  template <class T>
  requires std::constructible_from<
      std::variant<Undefined, None, bool, int64_t, double, Text, const List*, Dict*, const Node*, Builtin>, T>
  Value(T value) : held_(std::move(value)) {}  // NOLINT(google-explicit-constructor): functions return plain values.

  /// Null if it is something else.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&held_);
  }
  template <class T>
  bool is() const {
    return as<T>() != nullptr;
  }
  const MarkedText* text() const { return is<Text>() ? as<Text>()->get() : nullptr; }
  const List* list() const { return is<const List*>() ? *as<const List*>() : nullptr; }
  Dict* dict() const { return is<Dict*>() ? *as<Dict*>() : nullptr; }
  bool is_integer() const { return is<bool>() || is<int64_t>(); }
  bool is_number() const { return is_integer() || is<double>(); }
  bool is_nothing() const { return is<Undefined>() || is<None>(); }
  bool is_true() const;

  // These throw if it is something else.
  int64_t to_integer() const;
  double to_double() const;
  const MarkedText& to_text() const;

  /// Such as "a string".
  std::string describe() const;

 private:
  std::variant<Undefined, None, bool, int64_t, double, Text, const List*, Dict*, const Node*, Builtin> held_;
};

struct List {
  std::vector<Value> items;
  bool is_tuple = false;
};

struct Dict {
  std::vector<std::pair<Value, Value>> entries;
  bool is_namespace = false;
};

/// A mistake of the template's. The interpreter adds the line.
template <class... Parts>
[[noreturn]] void wrong(const Parts&... parts) {
  fail(ErrorCode::InvalidModel, parts...);
}

/// Owns the lists and dicts of one rendering, so that neither a cycle nor a long chain of them is any trouble to free,
/// and holds that rendering to an amount of work in proportion to its input.
class Heap {
 public:
  /// A step is about an operation, an item or 16 bytes.
  void spend(uint64_t steps);
  void spend_on(const MarkedText& text) { spend(text.size() / 16); }

  Value text(MarkedText text);
  Value text(std::string bytes, bool is_marked = false) { return text(MarkedText(std::move(bytes), is_marked)); }
  Value list(std::vector<Value> items, bool is_tuple = false);
  Dict* dict(bool is_namespace = false);
  /// It adds to what may be spent.
  Value from_json(const Json& json, bool is_marked);

  /// Null if there is none.
  Value* find(Dict& dict, const Value& key);
  void set(Dict& dict, const Value& key, Value value);
  /// What a loop goes through: a list's items, a dict's keys or a string's characters.
  std::span<const Value> items_of(const Value& value);

  bool equal(const Value& a, const Value& b, int depth = 0);
  bool less(const Value& a, const Value& b, int depth = 0);

 private:
  uint64_t steps_left_ = 4'000'000;
  std::deque<List> lists_;
  std::deque<Dict> dicts_;
};

struct Arguments {
  /// By its position or its name, or else `otherwise`.
  Value get(size_t position, std::string_view name, const Value& otherwise = {}) const;

  std::vector<Value> positional = {};
  std::vector<std::pair<std::string_view, Value>> named = {};
};

void require_shallow(int depth);

}  // namespace penlight::tasks::jinja
