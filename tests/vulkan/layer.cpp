// A Vulkan layer for the tests, for one instance at a time. See layer.h.

#include "vulkan/layer.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <map>
#include <string_view>
#include <thread>
#include <vector>

namespace penlight::test {
namespace {

struct State {
  PFN_vkGetInstanceProcAddr find_for_instance = nullptr;
  PFN_vkGetDeviceProcAddr find_for_device = nullptr;
  // The next layer's functions, by name.
  std::map<std::string_view, PFN_vkVoidFunction> next;
  std::map<VkShaderModule, size_t> module_sizes;
  std::map<VkPipeline, size_t> pipeline_sizes;
  std::map<VkCommandBuffer, std::vector<uint64_t>> copies;  // Their sizes.
  size_t bound_shader_bytes = 0;
};

State& state() {
  static auto* const kept = new State;
  return *kept;
}

#define NEXT(name) reinterpret_cast<PFN_##name>(state().next.at(#name))

bool has_run_out(int64_t& left) { return left != Driver::kNever && left-- == 0; }

bool allocation_fails() {
  ++driver().allocations;
  return has_run_out(driver().allocations_left);
}

bool has_limits(std::string_view name) {
  const char* choice = std::getenv("PENLIGHT_TEST_LIMITS");
  return choice != nullptr && choice == name;
}

template <class Struct>
Struct* find_in_chain(void* chain, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(chain);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Struct*>(link);
}

void lower(VkPhysicalDeviceProperties& properties) {
  if (driver().poses_as_gpu) properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  VkPhysicalDeviceLimits& limits = properties.limits;
  if (has_limits("discrete")) properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (has_limits("minimum")) {
    properties.apiVersion = VK_API_VERSION_1_1;
    limits.maxUniformBufferRange = limits.maxComputeSharedMemorySize = 16384;
    limits.maxStorageBufferRange = 1U << 27;
    limits.maxPushConstantsSize = limits.maxPerStageResources = limits.maxComputeWorkGroupInvocations = 128;
    limits.maxMemoryAllocationCount = 4096;
    limits.maxBoundDescriptorSets = limits.maxPerStageDescriptorStorageBuffers = 4;
    limits.maxPerStageDescriptorUniformBuffers = 12;
    limits.maxDescriptorSetUniformBuffers = 72;
    limits.maxDescriptorSetStorageBuffers = 24;
    std::ranges::fill(limits.maxComputeWorkGroupCount, 65535);
    std::ranges::copy(std::initializer_list<uint32_t>{128, 128, 64}, limits.maxComputeWorkGroupSize);
    limits.minUniformBufferOffsetAlignment = limits.minStorageBufferOffsetAlignment = limits.nonCoherentAtomSize = 256;
  }
  limits.maxStorageBufferRange = std::min(limits.maxStorageBufferRange, driver().max_window);
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  NEXT(vkGetPhysicalDeviceProperties)(device, properties);
  lower(*properties);
}

void get_properties_2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  NEXT(vkGetPhysicalDeviceProperties2)(device, properties);
  lower(properties->properties);
  auto* subgroups = find_in_chain<VkPhysicalDeviceSubgroupProperties>(
      properties, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  if (subgroups != nullptr && has_limits("minimum")) subgroups->supportedOperations = VK_SUBGROUP_FEATURE_BASIC_BIT;
}

void get_features_2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  NEXT(vkGetPhysicalDeviceFeatures2)(device, features);
  auto* halves = find_in_chain<VkPhysicalDeviceShaderFloat16Int8Features>(
      features, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES);
  if (halves != nullptr && has_limits("minimum")) halves->shaderFloat16 = VK_FALSE;
}

void get_queues(VkPhysicalDevice device, uint32_t* count, VkQueueFamilyProperties* families) {
  NEXT(vkGetPhysicalDeviceQueueFamilyProperties)(device, count, families);
  for (uint32_t i = 0; families != nullptr && has_limits("minimum") && i < *count; ++i)
    families[i].timestampValidBits = 0;
}

VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkDeviceMemory* memory) {
  if (allocation_fails()) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  ++driver().live_memories;
  driver().memory_bytes += info->allocationSize;
  return NEXT(vkAllocateMemory)(device, info, callbacks, memory);
}

void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  --driver().live_memories;
  NEXT(vkFreeMemory)(device, memory, callbacks);
}

VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* callbacks,
                       VkShaderModule* module) {
  if (allocation_fails()) return VK_ERROR_OUT_OF_HOST_MEMORY;
  std::vector<uint32_t> words(info->codeSize / sizeof(uint32_t));
  std::copy_n(info->pCode, words.size(), words.begin());
  std::ranges::replace(words, std::bit_cast<uint32_t>(6.0F), std::bit_cast<uint32_t>(driver().six));
  VkShaderModuleCreateInfo changed = *info;
  changed.pCode = words.data();
  const VkResult result = NEXT(vkCreateShaderModule)(device, &changed, callbacks, module);
  state().module_sizes[*module] = info->codeSize;
  return result;
}

VkResult create_cache(VkDevice device, const VkPipelineCacheCreateInfo* info, const VkAllocationCallbacks* callbacks,
                      VkPipelineCache* cache) {
  if (allocation_fails()) return VK_ERROR_OUT_OF_HOST_MEMORY;
  driver().pipeline_cache_bytes = info->initialDataSize;
  return NEXT(vkCreatePipelineCache)(device, info, callbacks, cache);
}

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                          const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* callbacks,
                          VkPipeline* pipelines) {
  std::fill_n(pipelines, count, VK_NULL_HANDLE);
  if (allocation_fails()) return VK_ERROR_OUT_OF_HOST_MEMORY;
  const VkResult result = NEXT(vkCreateComputePipelines)(device, cache, count, infos, callbacks, pipelines);
  for (uint32_t i = 0; i < count; ++i)
    state().pipeline_sizes[pipelines[i]] = state().module_sizes[infos[i].stage.module];
  return result;
}

VkResult begin(VkCommandBuffer buffer, const VkCommandBufferBeginInfo* info) {
  state().copies[buffer].clear();
  return NEXT(vkBeginCommandBuffer)(buffer, info);
}

void bind(VkCommandBuffer buffer, VkPipelineBindPoint point, VkPipeline pipeline) {
  state().bound_shader_bytes = state().pipeline_sizes[pipeline];
  NEXT(vkCmdBindPipeline)(buffer, point, pipeline);
}

void dispatch(VkCommandBuffer buffer, uint32_t x, uint32_t y, uint32_t z) {
  ++driver().dispatches_recorded;
  if (state().bound_shader_bytes != driver().broken_shader_bytes) NEXT(vkCmdDispatch)(buffer, x, y, z);
}

void copy(VkCommandBuffer buffer, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy* regions) {
  uint64_t& bytes = state().copies[buffer].emplace_back();
  for (uint32_t i = 0; i < count; ++i) bytes += regions[i].size;
  NEXT(vkCmdCopyBuffer)(buffer, from, to, count, regions);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  ++driver().submits;
  if (has_run_out(driver().submits_left)) return VK_ERROR_DEVICE_LOST;
  for (uint32_t i = 0; i < infos->commandBufferCount; ++i) {
    for (const uint64_t bytes : state().copies[infos->pCommandBuffers[i]]) {
      ++driver().copies_run;
      driver().copied_bytes += bytes;
    }
  }
  return NEXT(vkQueueSubmit)(queue, count, infos, fence);
}

VkResult wait(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all, uint64_t timeout) {
  ++driver().waits;
  std::this_thread::sleep_for(std::chrono::milliseconds(driver().wait_milliseconds));
  const VkResult result = NEXT(vkWaitForFences)(device, count, fences, all, timeout);
  return has_run_out(driver().waits_left) ? VK_ERROR_DEVICE_LOST : result;
}

// The loader's link to the next layer, which this also advances for that layer.
template <class Chained>
auto take_link(const void* chain, VkStructureType type) {
  auto* info = static_cast<Chained*>(const_cast<void*>(chain));
  while (info->sType != type || info->function != VK_LAYER_LINK_INFO) {
    info = static_cast<Chained*>(const_cast<void*>(info->pNext));
  }
  auto* link = info->u.pLayerInfo;
  info->u.pLayerInfo = link->pNext;
  return link;
}

using Table = std::map<std::string_view, PFN_vkVoidFunction>;
const Table& instance_functions();
const Table& device_functions();

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkInstance* instance) {
  const auto* link = take_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
  const PFN_vkGetInstanceProcAddr find = state().find_for_instance = link->pfnNextGetInstanceProcAddr;
  const VkResult result =
      reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"))(info, callbacks, instance);
  if (result != VK_SUCCESS) return result;
  for (const auto& entry : instance_functions()) state().next[entry.first] = find(*instance, entry.first.data());
  return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkDevice* device) {
  const auto* link = take_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  const PFN_vkGetDeviceProcAddr find = state().find_for_device = link->pfnNextGetDeviceProcAddr;
  ++driver().devices_opened;
  const VkResult result = NEXT(vkCreateDevice)(physical, info, callbacks, device);
  if (result != VK_SUCCESS) return result;
  for (const auto& entry : device_functions()) state().next[entry.first] = find(*device, entry.first.data());
  return result;
}

PFN_vkVoidFunction find_for_device(VkDevice device, const char* name) {
  const auto own = device_functions().find(name);
  return own != device_functions().end() ? own->second : state().find_for_device(device, name);
}

PFN_vkVoidFunction find_for_instance(VkInstance instance, const char* name) {
  const auto own = instance_functions().find(name);
  return own != instance_functions().end() ? own->second : state().find_for_instance(instance, name);
}

#define REPLACE(name, function) \
  { #name, reinterpret_cast < PFN_vkVoidFunction>(static_cast <PFN_##name>(function)) }
#define MAY_FAIL(name)                                                                  \
  REPLACE(name, [](auto... arguments) {                                                 \
    return allocation_fails() ? VK_ERROR_OUT_OF_HOST_MEMORY : NEXT(name)(arguments...); \
  })

const Table& instance_functions() {
  static const Table table = {REPLACE(vkGetInstanceProcAddr, find_for_instance),
                              REPLACE(vkCreateInstance, create_instance),
                              REPLACE(vkCreateDevice, create_device),
                              REPLACE(vkGetPhysicalDeviceProperties, get_properties),
                              REPLACE(vkGetPhysicalDeviceProperties2, get_properties_2),
                              REPLACE(vkGetPhysicalDeviceFeatures2, get_features_2),
                              REPLACE(vkGetPhysicalDeviceQueueFamilyProperties, get_queues)};
  return table;
}

const Table& device_functions() {
  static const Table table = {REPLACE(vkGetDeviceProcAddr, find_for_device),
                              REPLACE(vkAllocateMemory, allocate_memory),
                              REPLACE(vkFreeMemory, free_memory),
                              REPLACE(vkCreateShaderModule, create_module),
                              REPLACE(vkCreatePipelineCache, create_cache),
                              REPLACE(vkCreateComputePipelines, create_pipelines),
                              REPLACE(vkBeginCommandBuffer, begin),
                              REPLACE(vkCmdBindPipeline, bind),
                              REPLACE(vkCmdDispatch, dispatch),
                              REPLACE(vkCmdCopyBuffer, copy),
                              REPLACE(vkQueueSubmit, submit),
                              REPLACE(vkWaitForFences, wait),
                              MAY_FAIL(vkCreateBuffer),
                              MAY_FAIL(vkCreateFence),
                              MAY_FAIL(vkMapMemory),
                              MAY_FAIL(vkCreateDescriptorSetLayout),
                              MAY_FAIL(vkCreatePipelineLayout),
                              MAY_FAIL(vkCreateDescriptorPool),
                              MAY_FAIL(vkAllocateDescriptorSets),
                              MAY_FAIL(vkCreateCommandPool),
                              MAY_FAIL(vkAllocateCommandBuffers)};
  return table;
}

}  // namespace

Driver& driver() {
  static Driver settings;
  return settings;
}

}  // namespace penlight::test

// NOLINTNEXTLINE(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] VkResult vkNegotiateLoaderLayerInterfaceVersion(
    VkNegotiateLayerInterface* interface) {
  interface->loaderLayerInterfaceVersion = 2;
  interface->pfnGetInstanceProcAddr = penlight::test::find_for_instance;
  interface->pfnGetDeviceProcAddr = penlight::test::find_for_device;
  interface->pfnGetPhysicalDeviceProcAddr = nullptr;
  return VK_SUCCESS;
}
