#pragma once

#include <string>
#include <string_view>
#include <vector>

// An archive's version says which meaning of a few operators its code has. The old meanings are written here in the
// script language, as functions that are tried before the operator itself. So are `sort` and `sorted` for objects,
// which must call the model's own `__lt__`.

namespace penlight::impl::torchscript {

/// The qualifier of the functions in `upgrader_source()`, which no archive's code can name.
constexpr std::string_view kUpgraderFile = "upgraders";

std::string_view upgrader_source();

/// The qualified names of the functions that stand for overloads of `op` in an archive of `version`.
std::vector<std::string> upgraders_of(std::string_view op, int version);

}  // namespace penlight::impl::torchscript
