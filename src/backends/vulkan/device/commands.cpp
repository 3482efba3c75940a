#include "backends/vulkan/device/commands.h"

namespace penlight::impl::vulkan {
namespace {

constexpr std::string_view kRecordCommands = "record commands";
constexpr VkAccessFlags kShaderAccess = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT;

}  // namespace

Commands::Commands(Device& device) : device_(device) {
  const Functions& vk = device.functions();
  auto info = blank<VkCommandPoolCreateInfo>(VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO);
  info.queueFamilyIndex = device.queue_family;
  pool_ = device.create(vk.vkCreateCommandPool, vk.vkDestroyCommandPool, info, kRecordCommands);
}

VkCommandBuffer Commands::current() {
  if (is_writing_) return buffers_.back();
  const Functions& vk = device_.functions();
  auto info = blank<VkCommandBufferAllocateInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO);
  info.commandPool = *pool_;
  info.commandBufferCount = 1;
  check(vk.vkAllocateCommandBuffers(device_.handle(), &info, &buffers_.emplace_back()), kRecordCommands);
  const auto begin = blank<VkCommandBufferBeginInfo>(VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO);
  check(vk.vkBeginCommandBuffer(buffers_.back(), &begin), kRecordCommands);
  is_writing_ = true;
  return buffers_.back();
}

void Commands::end_buffer() {
  check(device_.functions().vkEndCommandBuffer(current()), kRecordCommands);
  is_writing_ = false;
}

void Commands::copy(VkBuffer from, VkBuffer to, std::span<const VkBufferCopy> regions) {
  device_.functions().vkCmdCopyBuffer(current(), from, to, static_cast<uint32_t>(regions.size()), regions.data());
}

void Commands::wait_for_all() {
  constexpr VkPipelineStageFlags kStages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  barrier(kStages, VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT, kStages | VK_PIPELINE_STAGE_HOST_BIT,
          kShaderAccess | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT);
}

void Commands::wait_for_dispatches() {
  barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
          kShaderAccess);
}

void Commands::barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to,
                       VkAccessFlags access) {
  ++barriers_;
  const VkMemoryBarrier memory{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, written, access};
  device_.functions().vkCmdPipelineBarrier(current(), from, to, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

}  // namespace penlight::impl::vulkan
