#include "backends/vulkan/device/library.h"

#include "core/error.h"
#include "core/platform/process.h"

namespace penlight::impl::vulkan {
namespace {

template <class Function>
void assign(Function& function, PFN_vkVoidFunction found, const char* name) {
  if (found == nullptr) fail(ErrorCode::Device, "the Vulkan driver lacks {}", name);
  function = reinterpret_cast<Function>(found);
}

PFN_vkGetInstanceProcAddr open_loader() {
  void* entry = find_in_vulkan_loader("vkGetInstanceProcAddr");
  if (entry == nullptr)
    fail_with_hint(ErrorCode::Device, kUseAnother, "this system has no Vulkan: {} can't be opened", kVulkanLoader);
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(entry);
}

std::string reason_for(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the driver is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the GPU is out of memory";
    case VK_ERROR_DEVICE_LOST: return "the GPU was lost";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "there is no driver for Vulkan 1.1";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver did not start";
    default: return fmt::format("the driver gave the error {}", static_cast<int>(result));
  }
}

}  // namespace

void Functions::create_instance(VkInstance& instance) {
  const PFN_vkGetInstanceProcAddr find = open_loader();
  PFN_vkCreateInstance create = nullptr;
  assign(create, find(nullptr, "vkCreateInstance"), "vkCreateInstance");
  auto application = blank<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "Penlight";
  application.apiVersion = VK_API_VERSION_1_1;
  auto info = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  info.pApplicationInfo = &application;
  VkInstance made = VK_NULL_HANDLE;
  check(create(&info, nullptr, &made), "start");
  instance = made;
#define PENLIGHT_LOAD(name) assign(name, find(instance, #name), #name);
  PENLIGHT_INSTANCE_FUNCTIONS(PENLIGHT_LOAD)
#undef PENLIGHT_LOAD
  list_matrix_forms = find(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
}

void Functions::load_device_functions(VkDevice device) {
#define PENLIGHT_LOAD(name) assign(name, vkGetDeviceProcAddr(device, #name), #name);
  PENLIGHT_DEVICE_FUNCTIONS(PENLIGHT_LOAD)
#undef PENLIGHT_LOAD
}

void check(VkResult result, std::string_view attempt) {
  if (result >= VK_SUCCESS) return;
  const char* hint = result == VK_ERROR_DEVICE_LOST ? "load the model again" : kUseAnother;
  fail_with_hint(ErrorCode::Device, hint, "Vulkan could not {}: {}", attempt, reason_for(result));
}

}  // namespace penlight::impl::vulkan
