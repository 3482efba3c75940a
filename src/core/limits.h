#pragma once

#include <cstddef>
#include <cstdint>

namespace penlight::impl {

/// Dimensions of a tensor. Shapes are stored inline, so this is a compile-time limit.
constexpr int kMaxRank = 12;

/// Elements of one tensor: low enough that sizes in bytes, and sums of them, can't overflow.
constexpr int64_t kMaxElements = int64_t{1} << 40;

/// Nesting of values, types and source code, all of which are walked recursively.
constexpr int kMaxNesting = 200;

/// Script calls in progress at once.
constexpr size_t kMaxCallDepth = 1000;

constexpr int kMaxThreads = 256;

}  // namespace penlight::impl
