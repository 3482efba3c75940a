#include "backends/vulkan/device/device.h"
#include "backends/vulkan/device/matrices.h"
#include "core/error.h"

#include <array>
#include <optional>
#include <vector>

namespace penlight::impl::vulkan {
namespace {

int preference_for(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 4;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: return 2;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 0;
    default: return 1;
  }
}

std::optional<uint32_t> compute_family(const Functions& vk, VkPhysicalDevice device) {
  uint32_t count = 0;
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk.vkGetPhysicalDeviceQueueFamilyProperties(device, &count, families.data());
  for (uint32_t i = 0; i < count; ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return i;
  }
  return std::nullopt;
}

// The loader closes a driver with its last instance, and NVIDIA's can be opened only a few dozen times in a process.
void keep_driver_open(const VkPhysicalDeviceProperties& properties) {
  constexpr uint32_t kNvidia = 0x10de;
  if (properties.vendorID != kNvidia) return;
  [[maybe_unused]] static VkInstance kept = [] {
    VkInstance instance = VK_NULL_HANDLE;
    Functions().create_instance(instance);
    return instance;
  }();
}

}  // namespace

Device::Handles::~Handles() {
  if (device != VK_NULL_HANDLE) functions.vkDestroyDevice(device, nullptr);
  if (functions.vkDestroyInstance != nullptr) functions.vkDestroyInstance(instance, nullptr);
}

Device::Device(bool allow_software) {
  Functions& vk = handles_.functions;
  vk.create_instance(handles_.instance);
  VkPhysicalDevice physical = choose();
  if (!allow_software) require_hardware();
  keep_driver_open(properties);
  features = Features(vk, physical, queue_family);
  vk.vkGetPhysicalDeviceMemoryProperties(physical, &memory);

  // It ranks only this device's own queues. What lets the app's drawing through is that dispatches are short.
  const float priority = 0;
  auto queue = blank<VkDeviceQueueCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO);
  queue.queueFamilyIndex = queue_family;
  queue.queueCount = 1;
  queue.pQueuePriorities = &priority;
  auto info = blank<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO);
  info.queueCreateInfoCount = 1;
  info.pQueueCreateInfos = &queue;
  auto halves =
      blank<VkPhysicalDeviceShaderFloat16Int8FeaturesKHR>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT16_INT8_FEATURES_KHR);
  halves.shaderFloat16 = VK_TRUE;
  // A device with the extension for matrices has these two features.
  MatrixFeatures matrices{.has_matrices = VK_TRUE};
  auto model = blank<VkPhysicalDeviceVulkanMemoryModelFeaturesKHR>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES_KHR);
  model.pNext = &matrices;
  model.vulkanMemoryModel = VK_TRUE;
  const std::array extensions = {VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
                                 kMatrixExtension};
  if (features.matrix_side > 0) halves.pNext = &model;
  if (features.has_half_arithmetic) {
    info.pNext = &halves;
    info.enabledExtensionCount = features.matrix_side > 0 ? extensions.size() : 1;
    info.ppEnabledExtensionNames = extensions.data();
  }
  VkDevice made = VK_NULL_HANDLE;
  check(vk.vkCreateDevice(physical, &info, nullptr, &made), fmt::format("open {}", properties.deviceName));
  handles_.device = made;
  vk.load_device_functions(made);
  vk.vkGetDeviceQueue(made, queue_family, 0, &queue_);
}

VkPhysicalDevice Device::choose() {
  const Functions& vk = functions();
  uint32_t count = 0;
  check(vk.vkEnumeratePhysicalDevices(handles_.instance, &count, nullptr), "find a GPU");
  std::vector<VkPhysicalDevice> devices(count);
  check(vk.vkEnumeratePhysicalDevices(handles_.instance, &count, devices.data()), "find a GPU");
  VkPhysicalDevice best = VK_NULL_HANDLE;
  for (uint32_t i = 0; i < count; ++i) {
    VkPhysicalDeviceProperties offered{};
    vk.vkGetPhysicalDeviceProperties(devices[i], &offered);
    const std::optional<uint32_t> family = compute_family(vk, devices[i]);
    if (!family || offered.apiVersion < VK_API_VERSION_1_1) continue;
    if (best != VK_NULL_HANDLE && preference_for(offered.deviceType) <= preference_for(properties.deviceType)) continue;
    best = devices[i];
    properties = offered;
    queue_family = *family;
  }
  if (best == VK_NULL_HANDLE) fail_with_hint(ErrorCode::Device, kUseAnother, "there is no GPU with Vulkan 1.1");
  return best;
}

void Device::require_hardware() const {
  if (properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU)
    fail(ErrorCode::Device, "the only Vulkan device is a software renderer, {}", properties.deviceName);
}

uint64_t& Device::objects_made() {
  thread_local uint64_t count = 0;
  return count;
}

void Device::run(std::span<const VkCommandBuffer> commands, VkFence fence) {
  const Functions& vk = functions();
  VkResult result = is_lost_ ? VK_ERROR_DEVICE_LOST : vk.vkResetFences(handle(), 1, &fence);
  for (size_t i = 0; i < commands.size() && result == VK_SUCCESS; ++i) {
    auto submit = blank<VkSubmitInfo>(VK_STRUCTURE_TYPE_SUBMIT_INFO);
    submit.commandBufferCount = 1;
    submit.pCommandBuffers = &commands[i];
    const std::lock_guard lock(queue_mutex_);
    result = vk.vkQueueSubmit(queue_, 1, &submit, i + 1 == commands.size() ? fence : VK_NULL_HANDLE);
  }
  // The specification has this return in finite time even if the device is lost.
  for (bool waits = result == VK_SUCCESS; waits; waits = result == VK_TIMEOUT)
    result = vk.vkWaitForFences(handle(), 1, &fence, VK_TRUE, UINT64_MAX);
  if (result == VK_SUCCESS) return;
  const std::lock_guard lock(queue_mutex_);
  vk.vkQueueWaitIdle(queue_);
  if (result == VK_ERROR_DEVICE_LOST) is_lost_ = true;
  check(result, "run the model");
}

}  // namespace penlight::impl::vulkan
