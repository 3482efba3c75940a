#include "core/platform/process.h"

#include <dlfcn.h>
#include <unistd.h>
#ifdef __EMSCRIPTEN__
#include <emscripten/em_asm.h>
#endif

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <random>

#include "core/platform/input_file.h"

namespace penlight::impl {
namespace {

// The largest number if the file is missing, or says "max".
uint64_t limit_in_file(const char* path) {
  const std::string text = read_setting(path);
  uint64_t limit = UINT64_MAX;
  std::from_chars(text.data(), text.data() + text.size(), limit);
  return limit;
}

}  // namespace

uint64_t machine_memory() {
  const int64_t pages = sysconf(_SC_PHYS_PAGES);
  return std::min({pages > 0 ? static_cast<uint64_t>(pages * sysconf(_SC_PAGESIZE)) : UINT64_MAX,
                   limit_in_file("/sys/fs/cgroup/memory.max"),
                   limit_in_file("/sys/fs/cgroup/memory/memory.limit_in_bytes")});
}

std::string_view environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  return value != nullptr ? value : "";
}

uint32_t random_seed() { return std::random_device()(); }

#ifdef __EMSCRIPTEN__
void poll_host() { EM_ASM(if (Module['onPoll']) Module['onPoll']()); }
#endif

#ifdef __ANDROID__
const char* const kVulkanLoader = "libvulkan.so";
#else
const char* const kVulkanLoader = "libvulkan.so.1";
#endif

void* find_in_vulkan_loader(const char* function) {
  void* loader = dlopen(kVulkanLoader, RTLD_NOW | RTLD_LOCAL);
  return loader != nullptr ? dlsym(loader, function) : nullptr;
}

}  // namespace penlight::impl
