#pragma once

#include <string>

#include "penlight/value.h"

namespace penlight::cli {

/// A result for people to read, in whole lines: its structure, and each tensor's type, range and first elements.
std::string summary(const Value& result);

bool is_floating(DType dtype);

}  // namespace penlight::cli
