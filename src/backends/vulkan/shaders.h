#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace penlight::impl::vulkan {

/// SPIR-V, which the build compiles from the file of that name in shaders/.
using Shader = std::span<const uint32_t>;
extern const Shader kArgmaxShader, kArgsortShader, kChainShader, kCorrelateShader, kDepthwiseShader, kLstmShader,
    kMoveShader, kNormalizeShader, kPoolShader, kProductShader, kReduceShader, kScanShader, kScatterShader;

struct alignas(16) ivec4 : std::array<int32_t, 4> {};  // NOLINT(readability-identifier-naming): it is GLSL's.

#include "backends/vulkan/shaders/arguments.inc"

/// The push constants.
struct Piece {
  int32_t first_group;
  int32_t round;
};

/// No shader's arguments are larger.
constexpr size_t kArgumentBytes = 768;
/// The result, and three more.
constexpr int kStorageBindings = 4;

}  // namespace penlight::impl::vulkan
