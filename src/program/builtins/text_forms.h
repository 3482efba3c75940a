#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "values/value.h"

namespace penlight::impl {

/// The nearest double to text such as "-1.5e-3", "2.", "inf" or "nan", in any locale. Absent if it is no such text.
std::optional<double> parse_float(std::string_view text);

/// What TorchScript's `str` gives, which is not quite Python's: "1." for 1.0, and no quotes inside containers.
/// A tensor shows only its dtype and shape.
std::string script_text(const Value& value);

}  // namespace penlight::impl
