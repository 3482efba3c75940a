#pragma once

#include <vector>

#include "penlight/value.h"

namespace penlight::cli {

/// The arrays that stand for a result in an .npz file: depth first, without None and without the keys of dicts.
/// A number is an array with no dimensions, a string is its UTF-8 bytes, and bfloat16 becomes float32.
std::vector<Tensor> leaves(const Value& result);

}  // namespace penlight::cli
