#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace penlight::impl {

struct Class;

/// A static type of the script language, or of a schema.
struct Type {
  enum class Kind : uint8_t {
    Any,
    None,
    Bool,
    Int,
    Float,
    Complex,
    Number,  // A schema's Scalar.
    String,
    Device,
    Tensor,
    List,
    Tuple,
    Dict,
    Optional,
    Union,
    Future,  // Its value is the result itself, since a fork runs on the spot.
    Class,
    Variable,  // In a schema: the `t` of `t[]`.
  };

  Kind kind = Kind::Any;
  std::vector<Type> arguments = {};
  const Class* definition = nullptr;  // Of a Class.
  std::string variable = {};

  friend bool operator==(const Type&, const Type&) = default;
};

/// A class from a model file.
struct Class {
  enum class Kind : uint8_t {
    Module,
    Plain,
    Interface,
    NamedTuple,  // Its values are plain tuples.
    Enum,        // Its values are objects, one for each member.
  };
  struct Field {
    /// PyTorch's `state_dict` has the parameters and the buffers.
    enum class Role : uint8_t { Attribute, Parameter, Buffer };

    std::string name;
    Type type;
    Role role = Role::Attribute;
  };

  std::string name;
  Kind kind = Kind::Plain;
  std::vector<Field> fields;
  /// Indices of the program's functions.
  std::map<std::string, int32_t, std::less<>> methods;

  /// The field's slot in an object, or -1.
  int find_field(std::string_view field) const;
};

/// Whether every value of `type` is also one of `target`. Lists and dicts are invariant.
bool is_subtype(const Type& type, const Type& target);

/// As Python spells it, such as "Optional[List[int]]".
std::string to_string(const Type& type);

}  // namespace penlight::impl

template <>
struct fmt::formatter<penlight::impl::Type> : penlight::impl::FormatWithToString {};
