#include "backends/vulkan/device/device_buffer.h"
#include "core/error.h"

namespace penlight::impl::vulkan {
namespace {

// The first with both sets of flags, or else with the required ones.
uint32_t memory_type(const Device& device, uint32_t allowed, VkMemoryPropertyFlags required,
                     VkMemoryPropertyFlags preferred) {
  for (const VkMemoryPropertyFlags wanted : {required | preferred, required}) {
    for (uint32_t type = 0; type < device.memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (device.memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  fail_with_hint(ErrorCode::Device, kUseAnother, "the GPU has no memory that suits a buffer");
}

}  // namespace

DeviceBuffer::DeviceBuffer(Device& device, VkDeviceSize size, Place place) : size_(size) {
  const Functions& vk = device.functions();
  const std::string attempt = fmt::format("allocate {} bytes", size);
  auto info = blank<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
  info.size = size;
  info.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
  if (place != Place::Host) info.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
  buffer_ = device.create(vk.vkCreateBuffer, vk.vkDestroyBuffer, info, attempt);

  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(device.handle(), *buffer_, &needs);
  auto allocation = blank<VkMemoryAllocateInfo>(VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO);
  allocation.allocationSize = needs.size;
  const bool is_mapped = place != Place::Device || device.features.has_unified_memory;
  constexpr VkMemoryPropertyFlags kMappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  allocation.memoryTypeIndex =
      memory_type(device, needs.memoryTypeBits, is_mapped ? kMappable : 0,
                  place == Place::Host ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  const VkMemoryType& type = device.memory.memoryTypes[allocation.memoryTypeIndex];
  is_cached_ = is_mapped && (type.propertyFlags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0;
  // Asking for more than the heap holds is not allowed at all.
  if (needs.size > device.memory.memoryHeaps[type.heapIndex].size) check(VK_ERROR_OUT_OF_DEVICE_MEMORY, attempt);
  memory_ = device.create(vk.vkAllocateMemory, vk.vkFreeMemory, allocation, attempt);
  check(vk.vkBindBufferMemory(device.handle(), *buffer_, *memory_, 0), attempt);
  void* mapped = nullptr;
  if (is_mapped) check(vk.vkMapMemory(device.handle(), *memory_, 0, VK_WHOLE_SIZE, 0, &mapped), attempt);
  data_ = static_cast<std::byte*>(mapped);
}

}  // namespace penlight::impl::vulkan
