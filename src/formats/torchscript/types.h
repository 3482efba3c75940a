#pragma once

#include <span>
#include <vector>

#include "values/type.h"
#include "values/value.h"

namespace penlight::impl::torchscript {

/// The kind that a name such as "List" spells. Any for a name that is none.
Type::Kind kind_named(std::string_view name);
/// How many types go in its brackets: -1 for any number.
int arity(Type::Kind kind);

/// The type of what a failing instruction would have given. No value has it, so code that uses one is never reached:
/// it fits every parameter, and disappears when it is merged with another type.
Type unknown_type();
bool is_unknown(const Type& type);

/// The narrowest type that holds the values of both.
Type unify(const Type& a, const Type& b);

/// The type of the literal with these items: `kind` is List, Tuple or Dict, whose items are keys and values in turn.
Type container_type(Type::Kind kind, std::vector<Type> items);

/// The type that a literal with this value would have.
Type type_of(const Value& value);

bool is_class(const Type& type, Class::Kind kind);
bool is_tuple(const Type& type);
/// Of a tuple or a named tuple.
std::vector<Type> tuple_members(const Type& type);

/// Throws for a type that is too deep or too large to be copied and walked. Each assignment can double one.
void check_size(const Type& type);

}  // namespace penlight::impl::torchscript
