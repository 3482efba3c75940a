#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

// Python's indexing, shared by lists, tuples and strings.

namespace penlight::impl {

/// The place of an index that may count from the end. `what`, such as "list", is for the error.
size_t checked_index(int64_t index, size_t size, std::string_view what);

/// The places `first + i * step` for each `i` below `count`.
struct SliceRange {
  int64_t first;
  int64_t step;
  int64_t count;
};

SliceRange slice_range(std::optional<int64_t> start, std::optional<int64_t> end, int64_t step, size_t size);

/// `len(range(start, end, step))`.
int64_t range_length(int64_t start, int64_t end, int64_t step);

/// `count` times `size`, or 0 for a negative count. Throws if no list or string could be that long.
size_t repeated_size(size_t size, int64_t count, size_t item_bytes);

}  // namespace penlight::impl
