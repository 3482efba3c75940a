#pragma once

#include "values/value.h"

namespace penlight::impl {

/// Python's `==` on numbers, strings and containers. Tensors must have one element; objects are compared by identity.
bool values_equal(const Value& a, const Value& b);

/// Python's `<` on real numbers, strings, tensors of one element, and lists or tuples of them.
bool value_less(const Value& a, const Value& b);

}  // namespace penlight::impl
