#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace penlight::impl::vulkan {

/// SPIR-V, which the build compiles from the file of that name in shaders/.
using Shader = std::span<const uint32_t>;
extern const Shader kArgmaxShader, kArgsortShader, kAttentionShader, kAttentionJoinShader, kChainShader, kConcatShader,
    kResampleShader, kCorrelateShader, kDepthwiseShader, kLookupShader, kLstmShader, kMoveShader, kNormalizeShader,
    kNormalizeInSubgroupsShader, kPoolShader, kProductShader, kProductInHalvesShader, kProductInMatricesShader,
    kQuantizedProductShader, kReduceShader, kRotaryShader, kScanShader, kScatterShader;
extern const std::span<const Shader* const> kAllShaders;

struct alignas(16) ivec4 : std::array<int32_t, 4> {};  // NOLINT(readability-identifier-naming): it is GLSL's.

#include "backends/vulkan/shaders/arguments.inc"

/// The push constants.
struct Piece {
  int32_t first_group;
  int32_t round;
};

/// No shader's arguments are larger.
constexpr size_t kArgumentBytes = 768;
/// The result, and six more.
constexpr int kStorageBindings = 7;

}  // namespace penlight::impl::vulkan
