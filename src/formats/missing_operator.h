#pragma once

#include <string_view>

#include "core/error.h"

namespace penlight::impl {

/// What a call of an operator that this build lacks raises. `detail` follows "the operator NAME is not supported".
Error missing_operator_error(std::string_view name, std::string_view detail = {});

}  // namespace penlight::impl
