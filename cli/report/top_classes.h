#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "penlight/value.h"

namespace penlight::cli {

/// A table of the `count` best classes for each item of a batch. The scores are the first floating-point tensor in
/// `result` of shape [C], [N,C] or [N,C,1,...], where C is the number of labels.
std::string top_classes(const Value& result, const std::vector<std::string>& labels, size_t count);

}  // namespace penlight::cli
