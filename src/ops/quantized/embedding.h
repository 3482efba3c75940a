#pragma once

#include "ops/arguments.h"

namespace penlight::impl {

/// A table whose rows stay packed until they are looked up.
struct EmbeddingTable {
  /// [rows, bytes].
  Tensor bytes;
  /// [rows], or [rows, groups] if the columns are split evenly into groups.
  Tensor scales;
  OptionalTensor zero_points;
  /// Where in a byte each of its unsigned elements lies; empty if the byte is one element.
  Dims shifts = {};
  /// What was added to each element to make it unsigned.
  int64_t offset = 0;
};

/// Float32, with the sizes of `indices` and then the columns.
Tensor look_up(const EmbeddingTable& table, const Tensor& indices);

}  // namespace penlight::impl
