#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/vulkan/device/library.h"

namespace penlight::impl::vulkan {

/// What a device offers beyond the least that Vulkan 1.1 allows, and its driver can be trusted with.
struct Features {
  Features() = default;
  Features(const Functions& vk, VkPhysicalDevice device, uint32_t queue_family);

  /// Whether a shader can have `kStorageBindings` buffers, and not only four.
  bool has_many_buffers = false;
  bool has_subgroups = false;
  bool has_half_arithmetic = false;
  /// The side of its cooperative matrices of float16, or 0, and how many subgroups a group then has.
  int32_t matrix_side = 0;
  int32_t subgroups_in_group = 0;
  /// Whether the host can write the memory that is fastest for the device.
  bool has_unified_memory = false;
  /// It is Mesa's lavapipe.
  bool is_software = false;
  /// 0 if it has no timestamps.
  uint32_t timestamp_bits = 0;
  /// The most bytes that a shader can be given in one buffer.
  size_t max_window = 0;
  /// About how many invocations keep it busy. Vulkan does not tell, so this goes by the kind of device.
  int64_t busy_invocations = 0;
  /// The multiplications after which a dispatch is cut.
  int64_t dispatch_work = 0;
};

}  // namespace penlight::impl::vulkan
