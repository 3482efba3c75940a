#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "values/type.h"
#include "values/value.h"

// Classes of PyTorch's C++ code, such as packed weights. A file holds their state but not their source, so they are
// defined here, once for the whole process. A `name` is like "xnnpack.Conv2dOpContext".
//
// A schema names one as a type by its qualified name, after it has been defined. Its method `unpack` is an overload of
// the operator `native::unpack` whose first parameter is the object.

namespace penlight::impl {

/// What a qualified name has in front of a native class's name.
constexpr std::string_view kNativePrefix = "__torch__.torch.classes.";

inline bool is_native_class(std::string_view qualified_name) { return qualified_name.starts_with(kNativePrefix); }

/// Gives a value for each field from the state in a file, which may be anything. It runs while the model loads, and
/// may use tensor operations.
using RestoreFields = std::vector<Value> (*)(const Value& state);

/// Call it beside the registration of the class's operators. A second definition of a name changes nothing.
void define_native_class(std::string_view name, std::initializer_list<std::string_view> fields, RestoreFields restore);

/// Null if Penlight lacks the class.
const Class* find_native_class(std::string_view qualified_name);

/// A new object, with a value for each field.
Value make_native_object(std::string_view name, std::vector<Value> fields);

/// The object that a file describes. Throws Unsupported if Penlight lacks the class.
Value restore_native_object(std::string_view qualified_name, const Value& state);

/// The values of an object's fields. Throws unless it is of the class `name`, which a damaged file need not respect.
const std::vector<Value>& native_fields(const Value& object, std::string_view name);

}  // namespace penlight::impl
