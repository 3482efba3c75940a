#pragma once

#include <cstdint>
#include <vector>

#include "values/value.h"

namespace penlight::impl {

/// What an exported method demands of an argument. TorchScript declares only types.
struct DeclaredValue {
  enum class Kind : uint8_t { Plain, Tensor, Tuple, Dict };

  Kind kind = Kind::Plain;
  /// Of a number, a string or None.
  Value example = {};
  /// Of a tensor, with -1 for a size that may vary, and then sizes that are known to fit.
  TensorType type = {};
  Dims example_sizes = {};
  /// With -1 for a size that has no bound.
  Dims largest_sizes = {};
  std::vector<DeclaredValue> items = {};
  std::vector<Value> keys = {};
};

}  // namespace penlight::impl
