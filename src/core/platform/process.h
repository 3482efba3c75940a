#pragma once

#include <cstdint>
#include <string_view>

namespace penlight::impl {

/// The bytes past which an allocation would succeed, and the system would then kill the process for touching it.
uint64_t machine_memory();

/// Empty if it is not set.
std::string_view environment_variable(const char* name);

uint32_t random_seed();

/// A web worker gets no messages while it computes, so this lets its script look for a cancellation, and pass it on.
#ifdef __EMSCRIPTEN__
void poll_host();
#else
inline void poll_host() {}
#endif

/// A function of the system's Vulkan loader, which then stays open, since drivers leave threads and exit handlers
/// behind. Null if there is no loader.
void* find_in_vulkan_loader(const char* function);

/// The loader's file name.
extern const char* const kVulkanLoader;

}  // namespace penlight::impl
