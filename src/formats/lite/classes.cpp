#include "formats/lite/classes.h"

#include <algorithm>
#include <utility>

#include "core/allowance.h"
#include "core/limits.h"
#include "formats/torchscript/types.h"
#include "ops/native_classes.h"

namespace penlight::impl::lite {
namespace {

using Kind = Type::Kind;

constexpr int32_t kMaxSlots = 1 << 14;

void skip_spaces(std::string_view& rest) { rest.remove_prefix(std::min(rest.find_first_not_of(" \n"), rest.size())); }

bool accept(std::string_view& rest, char symbol) {
  skip_spaces(rest);
  if (!rest.starts_with(symbol)) return false;
  rest.remove_prefix(1);
  return true;
}

void expect(std::string_view& rest, char symbol) {
  const bool is_there = accept(rest, symbol);
  require_valid(is_there, "a type in the bytecode lacks a '{}' before \"{}\"", symbol, rest.substr(0, 40));
}

std::string_view take_word(std::string_view& rest) {
  skip_spaces(rest);
  const std::string_view word = rest.substr(0, rest.find_first_of("[], \n"));
  rest.remove_prefix(word.size());
  return word;
}

}  // namespace

Class& Classes::named(std::string_view name) {
  require_valid(!is_native_class(name), "the bytecode treats the native class {} as one of its own", name);
  if (const auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
  Class& added = program_.classes.emplace_back();
  added.name = name;
  added.kind = Class::Kind::Module;
  by_name_.emplace(name, &added);
  return added;
}

Class& Classes::with_all_slots(std::string_view name) {
  Class& definition = named(name);
  while (definition.fields.size() < slot_count_) {
    definition.fields.push_back({fmt::format("slot{}", definition.fields.size()), {}});
  }
  return definition;
}

void Classes::note_slot(int32_t slot) {
  // Setting a slot beyond these fails when it runs.
  slot_count_ = std::max<size_t>(slot_count_, std::clamp(slot, 0, kMaxSlots - 1) + 1);
}

Type Classes::parse_type(std::string_view text) { return take_type(text, 0); }

Type Classes::take_type(std::string_view& rest, int depth) {
  check_nesting(depth, "a type is", ErrorCode::InvalidModel);
  const std::string_view name = take_word(rest);
  const bool has_brackets = accept(rest, '[');
  if (name.starts_with("__torch__.")) {
    if (has_brackets) return take_named_tuple(name, rest, depth);
    const auto found = by_name_.find(name);
    return found == by_name_.end() ? Type{} : Type{Kind::Class, {}, found->second};
  }
  Type type{name == "None" ? Kind::None : torchscript::kind_named(name)};
  while (has_brackets && !accept(rest, ']')) {
    if (!type.arguments.empty()) expect(rest, ',');
    // The empty tuple's type is Tuple[()].
    if (rest.starts_with("()]")) {
      rest.remove_prefix(2);
    } else {
      type.arguments.push_back(take_type(rest, depth + 1));
    }
  }
  if (type.kind == Kind::Any) return {};
  const int needed = torchscript::arity(type.kind);
  require_valid(needed < 0 || needed == std::ssize(type.arguments), "the type {} has {} arguments", name,
                type.arguments.size());
  return type;
}

// After the first bracket of `Name[NamedTuple, [[a, Tensor], [b, int]]]`.
Type Classes::take_named_tuple(std::string_view name, std::string_view& rest, int depth) {
  take_word(rest);
  expect(rest, ',');
  expect(rest, '[');
  std::vector<Class::Field> fields;
  while (accept(rest, '[')) {
    std::string field(take_word(rest));
    expect(rest, ',');
    fields.push_back({std::move(field), take_type(rest, depth + 1)});
    expect(rest, ']');
    accept(rest, ',');
  }
  expect(rest, ']');
  expect(rest, ']');
  // The first spelling stands, so that no tuple can contain itself.
  if (!by_name_.contains(name)) {
    Class& tuple = named(name);
    tuple.kind = Class::Kind::NamedTuple;
    tuple.fields = std::move(fields);
  }
  return {Kind::Class, {}, &named(name)};
}

}  // namespace penlight::impl::lite
