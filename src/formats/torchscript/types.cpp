#include "formats/torchscript/types.h"

#include <array>
#include <utility>

#include "core/allowance.h"
#include "values/dict.h"

namespace penlight::impl::torchscript {
namespace {

using Kind = Type::Kind;

constexpr int kMaxTypeParts = 1 << 14;

constexpr auto kTypeNames = std::to_array<std::pair<std::string_view, Kind>>({
    {"Tensor", Kind::Tensor},
    {"int", Kind::Int},
    {"float", Kind::Float},
    {"bool", Kind::Bool},
    {"str", Kind::String},
    {"NoneType", Kind::None},
    {"number", Kind::Number},
    {"complex", Kind::Complex},
    {"Device", Kind::Device},
    {"SymInt", Kind::Int},
    {"List", Kind::List},
    {"Tuple", Kind::Tuple},
    {"Dict", Kind::Dict},
    {"Optional", Kind::Optional},
    {"Union", Kind::Union},
    {"Future", Kind::Future},
});

void count_parts(const Type& type, int depth, int& count) {
  check_nesting(depth, "a type is", ErrorCode::InvalidModel);
  require_valid(++count <= kMaxTypeParts, "a type has more than {} parts", kMaxTypeParts);
  for (const Type& argument : type.arguments) count_parts(argument, depth + 1, count);
}

// `count` bounds the work on a value whose parts are shared many times over.
Type type_of(const Value& value, int& count) {
  std::vector<Type> items;
  switch (value.kind()) {
    case Value::Kind::None: return {Kind::None};
    case Value::Kind::Bool: return {Kind::Bool};
    case Value::Kind::Int: return {Kind::Int};
    case Value::Kind::Float: return {Kind::Float};
    case Value::Kind::Complex: return {Kind::Complex};
    case Value::Kind::String: return {Kind::String};
    case Value::Kind::Device: return {Kind::Device};
    case Value::Kind::Tensor: return {Kind::Tensor};
    case Value::Kind::Object: return {Kind::Class, {}, value.to_object().definition};
    default: require_valid(++count <= kMaxTypeParts * 64, "a constant holds too many containers");
  }
  if (value.is_sequence()) {
    for (const Value& item : value.items()) items.push_back(type_of(item, count));
    return container_type(value.kind() == Value::Kind::List ? Kind::List : Kind::Tuple, std::move(items));
  }
  for (const auto& [key, item] : value.to_dict().entries()) {
    items.push_back(type_of(key, count));
    items.push_back(type_of(item, count));
  }
  return container_type(Kind::Dict, std::move(items));
}

}  // namespace

Kind kind_named(std::string_view name) {
  for (const auto& [known, kind] : kTypeNames) {
    if (known == name) return kind;
  }
  return Kind::Any;
}

int arity(Kind kind) {
  if (kind == Kind::Tuple || kind == Kind::Union) return -1;
  return kind == Kind::Dict ? 2 : kind == Kind::List || kind == Kind::Optional || kind == Kind::Future ? 1 : 0;
}

Type unknown_type() { return {Kind::Variable, {}, nullptr, "unknown"}; }

bool is_unknown(const Type& type) { return type.kind == Kind::Variable; }

Type unify(const Type& a, const Type& b) {
  if (is_unknown(a) || is_unknown(b)) return is_unknown(a) ? b : a;
  if (is_subtype(a, b)) return b;
  if (is_subtype(b, a)) return a;
  if (a.kind == Kind::None || b.kind == Kind::None) return {Kind::Optional, {a.kind == Kind::None ? b : a}};
  if (a.kind == Kind::Optional || b.kind == Kind::Optional) {
    const auto inside = [](const Type& type) -> const Type& {
      return type.kind == Kind::Optional ? type.arguments[0] : type;
    };
    return {Kind::Optional, {unify(inside(a), inside(b))}};
  }
  if (a.kind == Kind::Tuple && b.kind == Kind::Tuple && a.arguments.size() == b.arguments.size()) {
    Type tuple{Kind::Tuple};
    for (size_t i = 0; i < a.arguments.size(); ++i) tuple.arguments.push_back(unify(a.arguments[i], b.arguments[i]));
    return tuple;
  }
  Type either = a.kind == Kind::Union ? a : Type{Kind::Union, {a}};
  either.arguments.push_back(b);
  return either;
}

Type container_type(Kind kind, std::vector<Type> items) {
  for (const Type& item : items) {
    if (is_unknown(item)) return item;
  }
  if (kind == Kind::Tuple) return {kind, std::move(items)};
  if (items.empty() && kind == Kind::List) return {kind, {{Kind::Tensor}}};
  if (items.empty()) return {kind, {{Kind::String}, {Kind::Tensor}}};
  const size_t period = kind == Kind::Dict ? 2 : 1;
  for (size_t i = period; i < items.size(); ++i) {
    if (items[i] != items[i % period]) items[i % period] = unify(items[i % period], items[i]);
  }
  items.resize(period);
  return {kind, std::move(items)};
}

Type type_of(const Value& value) {
  int count = 0;
  return type_of(value, count);
}

bool is_class(const Type& type, Class::Kind kind) { return type.kind == Kind::Class && type.definition->kind == kind; }

bool is_tuple(const Type& type) { return type.kind == Kind::Tuple || is_class(type, Class::Kind::NamedTuple); }

std::vector<Type> tuple_members(const Type& type) {
  if (type.kind == Kind::Tuple) return type.arguments;
  std::vector<Type> members;
  for (const Class::Field& field : type.definition->fields) members.push_back(field.type);
  return members;
}

void check_size(const Type& type) {
  int count = 0;
  count_parts(type, 0, count);
}

}  // namespace penlight::impl::torchscript
