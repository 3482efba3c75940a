#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <utility>

#include "backends/vulkan/device/features.h"

namespace penlight::impl::vulkan {

/// An object of a device, which must outlive it.
template <class Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy) : device_(device), handle_(handle), destroy_(destroy) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (destroy_ != nullptr) destroy_(device_, handle_, nullptr);
  }

  const Handle& operator*() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

/// A logical device with one queue. It is safe to share.
class Device {
 public:
  /// Takes the most capable GPU. A software renderer is the last resort, if it is allowed at all.
  explicit Device(bool allow_software);

  template <class Info, class Handle>
  Owned<Handle> create(VkResult(VKAPI_PTR* make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       typename Owned<Handle>::Destroy destroy, const Info& info, std::string_view attempt) {
    Handle made = VK_NULL_HANDLE;
    ++objects_made();
    check(make(handle(), &info, nullptr, &made), attempt);
    return {handle(), made, destroy};
  }

  /// By this thread, so that each module can count its own.
  static uint64_t& objects_made();

  /// Submits each in turn, and waits once. Even after an error, the device no longer uses anything.
  void run(std::span<const VkCommandBuffer> commands, VkFence fence);
  bool is_lost() const { return is_lost_; }
  /// Throws if it is a software renderer.
  void require_hardware() const;

  VkDevice handle() const { return handles_.device; }
  const Functions& functions() const { return handles_.functions; }

  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  uint32_t queue_family = 0;
  Features features;

 private:
  struct Handles {
    Handles() = default;
    Handles(const Handles&) = delete;
    Handles& operator=(const Handles&) = delete;
    ~Handles();

    Functions functions;
    VkInstance instance = VK_NULL_HANDLE;
    VkDevice device = VK_NULL_HANDLE;
  };

  VkPhysicalDevice choose();

  Handles handles_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::mutex queue_mutex_;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace penlight::impl::vulkan
