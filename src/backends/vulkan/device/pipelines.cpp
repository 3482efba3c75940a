#include "backends/vulkan/device/pipelines.h"

#include <algorithm>
#include <cstring>

#include "core/checksum.h"

namespace penlight::impl::vulkan {
namespace {

constexpr std::string_view kCompileShader = "compile a shader";

// Goes before the notes and the driver's data. Drivers are known to crash on a cache that is cut short or is another
// version's.
struct Seal {
  uint32_t checksum;
  uint32_t size;
  uint32_t shaders;
  uint32_t vendor;
  uint32_t device;
  uint32_t driver;
  uint32_t pointer_size;
  std::array<uint8_t, VK_UUID_SIZE> uuid;
};

Seal seal_for(std::span<const std::byte> data, const VkPhysicalDeviceProperties& properties) {
  uint32_t shaders = 0;
  for (const Shader* shader : kAllShaders) shaders += crc32_of(std::as_bytes(*shader));
  Seal seal{crc32_of(data),      static_cast<uint32_t>(data.size()), shaders,       properties.vendorID,
            properties.deviceID, properties.driverVersion,           sizeof(void*), {}};
  std::memcpy(seal.uuid.data(), properties.pipelineCacheUUID, VK_UUID_SIZE);
  return seal;
}

// It comes first behind the seal.
using NotesSize = uint32_t;

std::span<const std::byte> unsealed(std::span<const std::byte> saved, const VkPhysicalDeviceProperties& properties) {
  if (saved.size() < sizeof(Seal) + sizeof(NotesSize)) return {};
  const std::span<const std::byte> data = saved.subspan(sizeof(Seal));
  const Seal expected = seal_for(data, properties);
  return std::memcmp(saved.data(), &expected, sizeof(Seal)) == 0 ? data : std::span<const std::byte>();
}

std::vector<uint32_t> with_bindings_up_to(const Shader& shader, uint32_t last) {
  constexpr size_t kHeaderWords = 5;
  constexpr uint32_t kDecorate = 4 << 16 | 71;  // With one operand.
  constexpr uint32_t kBinding = 33;
  std::vector<uint32_t> words(shader.begin(), shader.end());
  for (size_t at = kHeaderWords; at < words.size(); at += words[at] >> 16) {
    if (words[at] == kDecorate && words[at + 2] == kBinding) words[at + 3] = std::min(words[at + 3], last);
  }
  return words;
}

}  // namespace

Pipelines::Pipelines(Device& device) : device_(device) {
  const Functions& vk = device.functions();
  std::array<VkDescriptorSetLayoutBinding, 1 + kStorageBindings> bindings{};
  for (uint32_t i = 0; i < bindings.size(); ++i) {
    bindings[i] = {i, i == 0 ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                   VK_SHADER_STAGE_COMPUTE_BIT, nullptr};
  }
  auto set = blank<VkDescriptorSetLayoutCreateInfo>(VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO);
  set.bindingCount = 1 + storage_bindings();
  set.pBindings = bindings.data();
  set_layout_ = device.create(vk.vkCreateDescriptorSetLayout, vk.vkDestroyDescriptorSetLayout, set, kCompileShader);

  const VkPushConstantRange piece{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(Piece)};
  auto layout = blank<VkPipelineLayoutCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO);
  layout.setLayoutCount = 1;
  layout.pSetLayouts = &*set_layout_;
  layout.pushConstantRangeCount = 1;
  layout.pPushConstantRanges = &piece;
  layout_ = device.create(vk.vkCreatePipelineLayout, vk.vkDestroyPipelineLayout, layout, kCompileShader);
  cache_ = cache_from({});
}

Owned<VkPipelineCache> Pipelines::cache_from(std::span<const std::byte> data) {
  const Functions& vk = device_.functions();
  auto cache = blank<VkPipelineCacheCreateInfo>(VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO);
  cache.initialDataSize = data.size();
  cache.pInitialData = data.data();
  return device_.create(vk.vkCreatePipelineCache, vk.vkDestroyPipelineCache, cache, kCompileShader);
}

VkPipeline Pipelines::get(const Shader& shader, const std::vector<int32_t>& constants) {
  const std::lock_guard lock(mutex_);
  Owned<VkPipeline>& pipeline = pipelines_[{&shader, constants}];
  if (*pipeline == VK_NULL_HANDLE) pipeline = compile(shader, constants);
  return *pipeline;
}

Owned<VkPipeline> Pipelines::compile(const Shader& shader, const std::vector<int32_t>& constants) {
  const Functions& vk = device_.functions();
  Owned<VkShaderModule>& module = modules_[&shader];
  if (*module == VK_NULL_HANDLE) {
    const std::vector<uint32_t> words = with_bindings_up_to(shader, storage_bindings());
    auto code = blank<VkShaderModuleCreateInfo>(VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO);
    code.codeSize = shader.size_bytes();
    code.pCode = words.data();
    module = device_.create(vk.vkCreateShaderModule, vk.vkDestroyShaderModule, code, kCompileShader);
  }
  constexpr uint32_t kWord = sizeof(int32_t);
  constexpr uint32_t kIsSoftwareId = 31;  // In common.glsl.
  std::vector<int32_t> values = constants;
  values.push_back(device_.features.is_software ? 1 : 0);
  const auto count = static_cast<uint32_t>(values.size());
  std::vector<VkSpecializationMapEntry> entries(count);
  for (uint32_t i = 0; i < count; ++i) entries[i] = {i, i * kWord, kWord};
  entries.back().constantID = kIsSoftwareId;
  const VkSpecializationInfo specialisation{count, entries.data(), size_t{count} * kWord, values.data()};

  auto info = blank<VkComputePipelineCreateInfo>(VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO);
  info.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                nullptr,
                0,
                VK_SHADER_STAGE_COMPUTE_BIT,
                *module,
                "main",
                &specialisation};
  info.layout = *layout_;
  VkPipeline made = VK_NULL_HANDLE;
  ++Device::objects_made();
  check(vk.vkCreateComputePipelines(device_.handle(), *cache_, 1, &info, nullptr, &made), kCompileShader);
  return {device_.handle(), made, vk.vkDestroyPipeline};
}

std::vector<std::byte> Pipelines::save(std::span<const std::byte> notes) {
  constexpr std::string_view kSaving = "read the pipeline cache";
  const std::lock_guard lock(mutex_);
  const Functions& vk = device_.functions();
  size_t size = 0;
  check(vk.vkGetPipelineCacheData(device_.handle(), *cache_, &size, nullptr), kSaving);
  const auto notes_size = static_cast<NotesSize>(notes.size());
  const size_t start = sizeof(Seal) + sizeof(notes_size) + notes.size();
  std::vector<std::byte> saved(start + size);
  std::memcpy(saved.data() + sizeof(Seal), &notes_size, sizeof(notes_size));
  std::ranges::copy(notes, saved.data() + start - notes.size());
  check(vk.vkGetPipelineCacheData(device_.handle(), *cache_, &size, saved.data() + start), kSaving);
  saved.resize(start + size);
  const Seal seal = seal_for(std::span(saved).subspan(sizeof(Seal)), device_.properties);
  std::memcpy(saved.data(), &seal, sizeof(Seal));
  return saved;
}

std::vector<std::byte> Pipelines::load(std::span<const std::byte> saved) {
  std::span<const std::byte> data = unsealed(saved, device_.properties);
  if (data.empty()) return {};
  NotesSize notes_size = 0;
  std::memcpy(&notes_size, data.data(), sizeof(notes_size));
  data = data.subspan(sizeof(notes_size));
  if (notes_size > data.size()) return {};
  const std::lock_guard lock(mutex_);
  const Owned<VkPipelineCache> given = cache_from(data.subspan(notes_size));
  check(device_.functions().vkMergePipelineCaches(device_.handle(), *cache_, 1, &*given), "read the pipeline cache");
  return {data.data(), data.data() + notes_size};
}

}  // namespace penlight::impl::vulkan
