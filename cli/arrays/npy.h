#pragma once

#include <string>
#include <string_view>

#include "penlight/tensor.h"

namespace penlight::cli {

bool is_npy(std::string_view bytes);

/// The array in a .npy file of any version, order and endianness, as a contiguous tensor with its own memory.
Tensor read_npy(std::string_view bytes);

/// What precedes the elements of a contiguous tensor in a .npy file. NumPy has no bfloat16.
std::string npy_header(DType dtype, const Shape& shape);

}  // namespace penlight::cli
