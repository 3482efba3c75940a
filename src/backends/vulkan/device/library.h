#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <string_view>

// clang-format off
#define PENLIGHT_INSTANCE_FUNCTIONS(X) \
  X(vkDestroyInstance) X(vkEnumeratePhysicalDevices) X(vkGetPhysicalDeviceProperties) \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetPhysicalDeviceMemoryProperties) X(vkCreateDevice) \
  X(vkGetDeviceProcAddr) X(vkDestroyDevice) X(vkGetPhysicalDeviceProperties2) X(vkGetPhysicalDeviceFeatures2) \
  X(vkEnumerateDeviceExtensionProperties)
#define PENLIGHT_DEVICE_FUNCTIONS(X) \
  X(vkGetDeviceQueue) X(vkQueueWaitIdle) X(vkQueueSubmit) X(vkCreateFence) X(vkDestroyFence) X(vkResetFences) \
  X(vkWaitForFences) X(vkCreateBuffer) X(vkDestroyBuffer) X(vkGetBufferMemoryRequirements) X(vkAllocateMemory) \
  X(vkFreeMemory) X(vkBindBufferMemory) X(vkMapMemory) X(vkCreateShaderModule) X(vkDestroyShaderModule) \
  X(vkCreateDescriptorSetLayout) X(vkDestroyDescriptorSetLayout) X(vkCreatePipelineLayout) \
  X(vkDestroyPipelineLayout) X(vkCreatePipelineCache) X(vkDestroyPipelineCache) X(vkGetPipelineCacheData) \
  X(vkCreateComputePipelines) X(vkDestroyPipeline) X(vkCreateDescriptorPool) X(vkDestroyDescriptorPool) \
  X(vkAllocateDescriptorSets) X(vkUpdateDescriptorSets) X(vkCreateCommandPool) X(vkDestroyCommandPool) \
  X(vkAllocateCommandBuffers) X(vkBeginCommandBuffer) X(vkEndCommandBuffer) X(vkCmdBindPipeline) \
  X(vkCmdBindDescriptorSets) X(vkCmdPushConstants) X(vkCmdDispatch) X(vkCmdPipelineBarrier) X(vkCmdCopyBuffer) \
  X(vkMergePipelineCaches) X(vkCreateQueryPool) X(vkDestroyQueryPool) X(vkCmdResetQueryPool) X(vkCmdWriteTimestamp) \
  X(vkGetQueryPoolResults)
// clang-format on

namespace penlight::impl::vulkan {

/// The functions of one instance and one device. None is linked, so the library loads where there is no Vulkan.
struct Functions {
#define PENLIGHT_DECLARE(name) PFN_##name name = nullptr;
  PENLIGHT_INSTANCE_FUNCTIONS(PENLIGHT_DECLARE)
  PENLIGHT_DEVICE_FUNCTIONS(PENLIGHT_DECLARE)
#undef PENLIGHT_DECLARE
  /// A `ListMatrixForms`, or null.
  PFN_vkVoidFunction list_matrix_forms = nullptr;

  /// Opens the system's loader, and makes an instance of Vulkan 1.1.
  void create_instance(VkInstance& instance);
  void load_device_functions(VkDevice device);
};

constexpr const char* kUseAnother = R"(use the device "cpu", or "auto", which falls back to it)";

/// Throws an `ErrorCode::Device` unless the result is a success. `attempt` is such as "allocate 64 bytes".
void check(VkResult result, std::string_view attempt);

/// A struct of Vulkan's with only its type set.
template <class Info>
Info blank(VkStructureType type) {
  Info info{};
  info.sType = type;
  return info;
}

}  // namespace penlight::impl::vulkan
