#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "backends/vulkan/device/device.h"
#include "backends/vulkan/shaders.h"

namespace penlight::impl::vulkan {

/// A device's pipelines, made when they are first needed. All have one layout. It is safe to share.
class Pipelines {
 public:
  explicit Pipelines(Device& device);

  /// `constants` are the specialisation constants, by their ids.
  VkPipeline get(const Shader& shader, const std::vector<int32_t>& constants);
  /// As `Accelerator::save_cache` and `load_cache`.
  std::vector<std::byte> save(std::span<const std::byte> notes);
  std::vector<std::byte> load(std::span<const std::byte> saved);

  /// With only four, a shader's later buffers are all the fourth.
  uint32_t storage_bindings() const { return device_.features.has_many_buffers ? kStorageBindings : 4; }
  VkDescriptorSetLayout set_layout() const { return *set_layout_; }
  VkPipelineLayout layout() const { return *layout_; }

 private:
  Owned<VkPipeline> compile(const Shader& shader, const std::vector<int32_t>& constants);
  Owned<VkPipelineCache> cache_from(std::span<const std::byte> data);

  Device& device_;
  std::mutex mutex_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  std::map<const Shader*, Owned<VkShaderModule>> modules_;
  std::map<std::pair<const Shader*, std::vector<int32_t>>, Owned<VkPipeline>> pipelines_;
};

}  // namespace penlight::impl::vulkan
