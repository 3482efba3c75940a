#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "core/dims.h"

namespace penlight::impl {

/// Where a tensor's elements lie in a flat array. All three count elements, and none is negative.
struct View {
  Dims sizes;
  Dims strides;
  int64_t offset = 0;

  static View contiguous(const Dims& sizes);
  /// Without gaps, with the dimensions lying in `order` from the outermost to the innermost.
  static View dense(const Dims& sizes, const Dims& order);

  int rank() const { return sizes.size(); }
  int64_t numel() const {
    int64_t product = 1;
    for (const int64_t size : sizes) product *= size;
    return product;
  }
  /// The distance from the first element to just past the last; 0 if there are none.
  int64_t extent() const;
  /// Whether every element lies in an array of `length`. It is safe on numbers from a file.
  bool fits_in(int64_t length) const;

  // As in PyTorch, the strides of dimensions of size 1 do not matter to these.
  bool is_contiguous() const;
  bool is_dense_in(const Dims& order) const;
  /// Whether it has no gaps and no overlaps, in whatever order.
  bool is_dense() const { return is_dense_in(memory_order()); }
  /// Whether a dimension repeats one element, as `expand` makes it.
  bool is_broadcast() const;
  /// False only if every element has a place of its own.
  bool may_overlap() const;

  /// The dimensions from the outermost to the innermost. Those that say nothing about order (size 1 or stride 0)
  /// keep their places.
  Dims memory_order() const;

  View permuted(const Dims& order) const { return {sizes.permuted(order), strides.permuted(order), offset}; }
  /// Throws unless the sizes broadcast to `target`.
  View broadcast_to(const Dims& target) const;
  /// The same elements in the same order under other sizes, if strides can express that.
  std::optional<View> reshaped(const Dims& target) const;

  friend bool operator==(const View&, const View&) = default;
};

/// Drops dimensions of size 1, and merges neighbours that every set of strides steps through evenly.
void coalesce(Dims& sizes, std::initializer_list<Dims*> strides);

/// The same elements in the same order, in as few dimensions as can be, and at least one.
View coalesced(View view);

/// The order of a channels-last tensor: 0, 2, ..., rank - 1, 1.
Dims channels_last_order(int rank);

}  // namespace penlight::impl
