#include "core/platform/private_copy.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <string>

#include "core/buffer.h"
#include "core/cancellation.h"

namespace penlight::impl {
namespace {

class NamelessFile {
 public:
  explicit NamelessFile(const std::string& folder) {
    std::string name = folder + "/.penlight-XXXXXX";
    descriptor = mkstemp(name.data());
    if (descriptor < 0) return;
    unlink(name.c_str());
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  NamelessFile(const NamelessFile&) = delete;
  NamelessFile& operator=(const NamelessFile&) = delete;
  ~NamelessFile() {
    if (descriptor >= 0) close(descriptor);
  }

  bool fill_from(const InputFile& file, uint64_t size) const {
#ifdef __linux__
    // Only for speed: the writes then need not find room one by one.
    fallocate(descriptor, 0, 0, static_cast<off_t>(size));
#endif
    const Buffer block = Buffer::allocate(std::min(size, uint64_t{512} << 10));
    for (uint64_t done = 0; done < size;) {
      check_cancellation();
      const auto count = static_cast<size_t>(std::min<uint64_t>(block.size(), size - done));
      file.read_at(done, {block.mutable_data(), count});
      const ssize_t written = write(descriptor, block.data(), count);
      if (written == 0 || (written < 0 && errno != EINTR)) return false;
      if (written > 0) done += written;
    }
    return true;
  }

  int descriptor;
};

}  // namespace

std::shared_ptr<const std::byte> map_private_copy(const InputFile& file) {
#ifdef __EMSCRIPTEN__
  return nullptr;  // Its mappings are copies in memory anyway.
#endif
  const uint64_t size = file.size().value_or(0);
  // Writing past this limit raises a signal.
  rlimit most{};
  if (getrlimit(RLIMIT_FSIZE, &most) != 0 || (most.rlim_cur != RLIM_INFINITY && most.rlim_cur < size)) return nullptr;

  // /tmp is often kept in memory. An app on an older Android has no such folder.
  const char* chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): Penlight never sets one.
  const std::array<std::string, 2> folders = {chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp",
                                              file.path().substr(0, file.path().rfind('/') + 1) + "."};
  for (const std::string& folder : folders) {
    const NamelessFile copy(folder);
    if (copy.descriptor >= 0 && copy.fill_from(file, size)) return map_pages(copy.descriptor, 0, size);
  }
  return nullptr;
}

}  // namespace penlight::impl
