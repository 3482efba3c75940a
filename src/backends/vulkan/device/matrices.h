#pragma once

#include "backends/vulkan/device/library.h"

// VK_KHR_cooperative_matrix, which is newer than the headers of Debian 12.

namespace penlight::impl::vulkan {

constexpr const char* kMatrixExtension = "VK_KHR_cooperative_matrix";

struct MatrixFeatures {
  uint32_t type = 1000506000;
  void* next = nullptr;
  VkBool32 has_matrices = VK_FALSE;
  VkBool32 has_robust_access = VK_FALSE;
};

struct MatrixForm {
  static constexpr uint32_t kFloat16 = 0;
  static constexpr uint32_t kFloat32 = 1;
  static constexpr uint32_t kSubgroup = 3;

  uint32_t type = 1000506001;
  void* next = nullptr;
  uint32_t rows = 0;
  uint32_t columns = 0;
  uint32_t depth = 0;
  uint32_t left_dtype = 0;
  uint32_t right_dtype = 0;
  uint32_t sum_dtype = 0;
  uint32_t result_dtype = 0;
  VkBool32 saturates = VK_FALSE;
  uint32_t scope = 0;
};

using ListMatrixForms = VkResult(VKAPI_PTR*)(VkPhysicalDevice, uint32_t*, MatrixForm*);

}  // namespace penlight::impl::vulkan
