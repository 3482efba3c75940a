#pragma once

#include <string>
#include <vector>

#include "penlight/tensor.h"

namespace penlight::cli {

struct NamedArray {
  std::string name;
  Tensor tensor;  ///< Contiguous, and of a dtype that NumPy has.
};

/// Writes an uncompressed .npz file, whole or not at all. The same arrays always give the same bytes.
void write_npz(const std::string& path, const std::vector<NamedArray>& arrays);

}  // namespace penlight::cli
