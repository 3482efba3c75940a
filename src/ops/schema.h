#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "values/type.h"
#include "values/value.h"

namespace penlight::impl {

/// A parameter of an operator, or of a script's function.
struct Argument {
  std::string name;
  Type type;
  std::optional<Value> default_value = std::nullopt;
  /// The N of `int[N]`, for which one number may stand. 0 for any other type.
  int fixed_size = 0;
  bool keyword_only = false;
  /// Marked `(a!)`.
  bool is_written = false;
};

struct Schema {
  std::string name;      // Such as "aten::add".
  std::string overload;  // Such as "Tensor"; it may be empty.
  std::vector<Argument> arguments;
  /// Whether any number of arguments follow, written `...`.
  bool is_variadic = false;
  /// None for no results, and a tuple for several.
  Type result;
};

/// Reads PyTorch's notation, such as "aten::glu(Tensor self, int dim=-1) -> Tensor".
/// SymInt, ScalarType, Layout and MemoryFormat are all int; a lower-case name that is no type is a variable.
Schema parse_schema(std::string_view text);

}  // namespace penlight::impl
