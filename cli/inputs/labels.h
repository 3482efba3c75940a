#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace penlight::cli {

/// The names in a text file with one on each line. Space around a name, and blank lines, are dropped. That can't shift
/// the names unnoticed, since their count must match the model's.
std::vector<std::string> parse_labels(std::string_view bytes);

}  // namespace penlight::cli
