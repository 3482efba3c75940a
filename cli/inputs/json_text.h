#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string_view>

namespace penlight::cli {

/// Parses JSON as Python's `json` module writes it, with NaN, Infinity and -Infinity; see `float_in`. Every integer in
/// the result fits an int64, and the nesting is shallow enough to walk recursively.
nlohmann::json parse_json(std::string_view text);

/// The value of a float that `parse_json` read, finite or not. Nothing for any other node, an integer included.
std::optional<double> float_in(const nlohmann::json& node);

}  // namespace penlight::cli
