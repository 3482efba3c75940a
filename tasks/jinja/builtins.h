#pragma once

#include "jinja/value.h"

namespace penlight::tasks::jinja {

// printing.cpp
/// As Python's `str` and `repr` give them.
MarkedText printed(Heap& heap, const Value& value);
MarkedText represented(Heap& heap, const Value& value);
/// With the arguments of transformers' `tojson`.
MarkedText as_json(Heap& heap, const Value& value, const Arguments& arguments);

// operators.cpp
Value apply_operator(Heap& heap, std::string_view name, const Value& a, const Value& b);
/// `name` is for the Undefined that it may give. As in Jinja, an attribute is a method before it is a key.
Value item_of(Heap& heap, const Value& object, const Value& key, std::string_view name, bool is_attribute);
Value slice_of(Heap& heap, const Value& object, const Value& start, const Value& end, const Value& step);

// methods.cpp
/// The name, if the object has such a method.
std::optional<Builtin> method_of(const Value& object, std::string_view name);
Value call_method(Heap& heap, const Value& object, std::string_view name, const Arguments& arguments);
/// Python's `%` with a string.
Value interpolated(Heap& heap, const MarkedText& format, std::span<const Value> values);

// numbers.cpp
/// Nothing where Python raises a ValueError. The text has no white space around it.
std::optional<int64_t> int_in(std::string_view text, int64_t base);
std::optional<double> float_in(std::string_view text);

// filters.cpp
Value apply_filter(Heap& heap, std::string_view name, const Value& value, const Arguments& arguments);

// functions.cpp
bool passes_test(Heap& heap, std::string_view name, const Value& value, const Arguments& arguments);
std::optional<Builtin> function_named(std::string_view name);
Value call_function(Heap& heap, std::string_view name, const Arguments& arguments);

}  // namespace penlight::tasks::jinja
