#include "values/type.h"

#include <algorithm>
#include <array>

namespace penlight::impl {

int Class::find_field(std::string_view field) const {
  const auto found = std::ranges::find(fields, field, &Field::name);
  return found == fields.end() ? -1 : static_cast<int>(found - fields.begin());
}

bool is_subtype(const Type& type, const Type& target) {
  using Kind = Type::Kind;
  if (target.kind == Kind::Any || type == target) return true;
  if (type.kind == Kind::Optional) return is_subtype({Kind::None}, target) && is_subtype(type.arguments[0], target);
  if (type.kind == Kind::Union) {
    return std::ranges::all_of(type.arguments, [&](const Type& member) { return is_subtype(member, target); });
  }
  switch (target.kind) {
    case Kind::Number: return type.kind == Kind::Int || type.kind == Kind::Float || type.kind == Kind::Complex;
    case Kind::Optional: return type.kind == Kind::None || is_subtype(type, target.arguments[0]);
    case Kind::Union:
      return std::ranges::any_of(target.arguments, [&](const Type& member) { return is_subtype(type, member); });
    case Kind::Tuple:
      if (type.kind == Kind::Class && type.definition->kind == Class::Kind::NamedTuple) {
        return std::ranges::equal(type.definition->fields, target.arguments, is_subtype, &Class::Field::type);
      }
      [[fallthrough]];
    case Kind::Future:
      return type.kind == target.kind && std::ranges::equal(type.arguments, target.arguments, is_subtype);
    // A call through an interface finds its method by name, and fails then if there is none.
    case Kind::Class: return type.kind == Kind::Class && target.definition->kind == Class::Kind::Interface;
    default: return false;
  }
}

std::string to_string(const Type& type) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"Any", "None", "bool", "int", "float", "complex", "number", "str", "Device",
                                       "Tensor", "List", "Tuple", "Dict", "Optional", "Union", "Future"});
  if (type.kind == Type::Kind::Variable) return type.variable;
  if (type.kind == Type::Kind::Class) return type.definition->name.substr(type.definition->name.rfind('.') + 1);
  std::string text(kNames[static_cast<size_t>(type.kind)]);
  for (size_t i = 0; i < type.arguments.size(); ++i) text += (i == 0 ? "[" : ", ") + to_string(type.arguments[i]);
  return type.arguments.empty() ? text : text + "]";
}

}  // namespace penlight::impl
