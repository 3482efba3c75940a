#include "backends/vulkan/device/features.h"

#include <algorithm>
#include <span>
#include <vector>

#include "backends/vulkan/device/matrices.h"
#include "backends/vulkan/shaders.h"

namespace penlight::impl::vulkan {
namespace {

constexpr uint32_t kImagination = 0x1010;
constexpr uint32_t kQualcomm = 0x5143;
constexpr uint32_t kIntel = 0x8086;

bool has_extension(const Functions& vk, VkPhysicalDevice device, std::string_view name) {
  uint32_t count = 0;
  check(vk.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr), "list extensions");
  std::vector<VkExtensionProperties> all(count);
  check(vk.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, all.data()), "list extensions");
  return std::ranges::any_of(all, [&](const VkExtensionProperties& each) { return name == each.extensionName; });
}

bool offers_half_arithmetic(const Functions& vk, VkPhysicalDevice device) {
  if (!has_extension(vk, device, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) return false;
  auto halves =
      blank<VkPhysicalDeviceShaderFloat16Int8FeaturesKHR>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT16_INT8_FEATURES_KHR);
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &halves, {}};
  vk.vkGetPhysicalDeviceFeatures2(device, &all);
  return halves.shaderFloat16 == VK_TRUE;
}

int32_t matrix_side_of(const Functions& vk, VkPhysicalDevice device, uint32_t subgroup_size) {
  if (kProductInMatricesShader.empty() || vk.list_matrix_forms == nullptr ||
      !has_extension(vk, device, kMatrixExtension) ||
      !has_extension(vk, device, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME))
    return 0;
  const auto list = reinterpret_cast<ListMatrixForms>(vk.list_matrix_forms);
  uint32_t count = 0;
  check(list(device, &count, nullptr), "list matrices");
  std::vector<MatrixForm> forms(count);
  check(list(device, &count, forms.data()), "list matrices");
  for (const uint32_t side : {16U, 8U}) {
    // Each subgroup must get from 1 to 8 of a tile's matrices.
    const uint32_t each = kMatrixTile / side * (kMatrixTile / side) * subgroup_size / kGroupSize;
    const auto suits = [&](const MatrixForm& form) {
      return form.rows == side && form.columns == side && form.depth == side &&
             form.left_dtype == MatrixForm::kFloat16 && form.right_dtype == MatrixForm::kFloat16 &&
             form.sum_dtype == MatrixForm::kFloat32 && form.result_dtype == MatrixForm::kFloat32 &&
             form.scope == MatrixForm::kSubgroup;
    };
    if (each >= 1 && each <= 8 && std::ranges::any_of(forms, suits)) return static_cast<int32_t>(side);
  }
  return 0;
}

// A small window onto the device's memory does not count.
bool maps_its_main_heap(const Functions& vk, VkPhysicalDevice device) {
  constexpr VkMemoryPropertyFlags kWanted =
      VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  VkPhysicalDeviceMemoryProperties memory{};
  vk.vkGetPhysicalDeviceMemoryProperties(device, &memory);
  VkDeviceSize local = 0;
  VkDeviceSize mapped = 0;
  for (const VkMemoryType& type : std::span(memory.memoryTypes, memory.memoryTypeCount)) {
    const VkDeviceSize size = memory.memoryHeaps[type.heapIndex].size;
    if ((type.propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) != 0) local = std::max(local, size);
    if ((type.propertyFlags & kWanted) == kWanted) mapped = std::max(mapped, size);
  }
  return mapped == local;
}

}  // namespace

Features::Features(const Functions& vk, VkPhysicalDevice device, uint32_t queue_family) {
  auto subgroups = blank<VkPhysicalDeviceSubgroupProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &subgroups, {}};
  vk.vkGetPhysicalDeviceProperties2(device, &all);
  const VkPhysicalDeviceProperties& properties = all.properties;
  const bool is_discrete = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;

  has_many_buffers = properties.limits.maxPerStageDescriptorStorageBuffers >= kStorageBindings;
  // These two makers' drivers are reported to crash on subgroup arithmetic, or to get it wrong.
  has_subgroups = (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                  (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0 &&
                  properties.vendorID != kQualcomm && properties.vendorID != kImagination;
  has_half_arithmetic = offers_half_arithmetic(vk, device);
  // Intel's subgroups are not always of the size that it reports.
  if (has_subgroups && has_half_arithmetic && properties.vendorID != kIntel &&
      properties.limits.maxComputeSharedMemorySize >= 1 << 15) {
    matrix_side = matrix_side_of(vk, device, subgroups.subgroupSize);
    subgroups_in_group = static_cast<int32_t>(kGroupSize / subgroups.subgroupSize);
  }
  has_unified_memory = !is_discrete && maps_its_main_heap(vk, device);
  is_software = properties.vendorID == VK_VENDOR_ID_MESA;

  uint32_t count = queue_family + 1;
  std::vector<VkQueueFamilyProperties> families(count);
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  timestamp_bits = families[queue_family].timestampValidBits;

  // Offsets in bytes then fit in a shader's int. A window is rounded up to the alignment of bindings.
  max_window = std::min<size_t>(properties.limits.maxStorageBufferRange, size_t{1} << 30) / 256 * 256;
  busy_invocations = is_discrete ? 1 << 16 : properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? 1 : 1 << 12;
  // Some tens of milliseconds on the slowest of their kind.
  dispatch_work = int64_t{1} << (is_discrete ? 33 : 30);
}

}  // namespace penlight::impl::vulkan
