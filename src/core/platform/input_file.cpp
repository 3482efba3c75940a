#include "core/platform/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "core/error.h"
#include "core/limits.h"

namespace penlight::impl {
namespace {

static_assert(sizeof(off_t) == sizeof(uint64_t), "a model may lie beyond the first 2 GB of a file");

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

std::string last_system_error() { return std::generic_category().message(errno); }

uint64_t time_modified(const struct stat& status) {
#ifdef __APPLE__
  const timespec& time = status.st_mtimespec;
#else
  const timespec& time = status.st_mtim;
#endif
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

InputFile::InputFile(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) {
    const int reason = errno;
    if (descriptor_ >= 0) close(descriptor_);
    fail_with_hint(
        ErrorCode::Io,
        reason == ENOENT ? "check the path; a model packed in an app is loaded by descriptor or from bytes" : "",
        "cannot open {}: {}", path_, std::generic_category().message(reason));
  }
  if (S_ISREG(status.st_mode)) size_ = status.st_size;
  modified_ = time_modified(status);
}

InputFile::~InputFile() { close(descriptor_); }

size_t InputFile::read_some(std::span<std::byte> bytes) const {
  while (true) {
    const ssize_t count = read(descriptor_, bytes.data(), bytes.size());
    if (count >= 0) return count;
    if (errno != EINTR) fail(ErrorCode::Io, "cannot read {}: {}", path_, last_system_error());
  }
}

void InputFile::read_at(uint64_t offset, std::span<std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const size_t most = std::min(bytes.size() - done, size_t{1} << 30);
    const ssize_t count = pread(descriptor_, bytes.data() + done, most, static_cast<off_t>(offset + done));
    if (count == 0) fail_as_changed();
    if (count < 0 && errno != EINTR) fail(ErrorCode::Io, "cannot read {}: {}", path_, last_system_error());
    if (count > 0) done += count;
  }
}

void InputFile::require_unchanged() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0 || static_cast<uint64_t>(status.st_size) != size_ ||
      time_modified(status) != modified_)
    fail_as_changed();
}

void InputFile::fail_as_changed() const {
  fail_with_hint(ErrorCode::Io, "load it once it has been written", "{} changed while it was being read", path_);
}

std::shared_ptr<const std::byte> map_pages(int descriptor, uint64_t offset, uint64_t size) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) {
    fail(ErrorCode::Io, "cannot read file descriptor {}: {}", descriptor, last_system_error());
  }
  // Touching a mapped page beyond the end of the file would raise SIGBUS.
  const auto file_size = static_cast<uint64_t>(status.st_size);
  if (offset > file_size || size > file_size - offset) {
    fail(ErrorCode::Io, "{} bytes at offset {} do not lie inside the file, which has {} bytes", size, offset,
         file_size);
  }
  if (size == 0) return nullptr;
  if (size > kMaxBytes) fail(ErrorCode::OutOfMemory, "cannot map {} bytes of the file in a 32-bit process", size);

  const auto lead = static_cast<size_t>(offset % page_size());
  const size_t length = lead + static_cast<size_t>(size);
  void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) fail(ErrorCode::Io, "cannot map {} bytes of the file: {}", size, last_system_error());
  return {static_cast<const std::byte*>(start) + lead,
          [start, length](const std::byte* /*first*/) { munmap(start, length); }};
}

std::shared_ptr<std::byte> map_zero_pages(size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  return {static_cast<std::byte*>(start), [size](std::byte* first) { munmap(first, size); }};
}

void claim_pages([[maybe_unused]] std::span<std::byte> memory) {
#ifdef __linux__
  constexpr int kPopulateWrite = 23;  // Linux before 5.14 refuses it, which does no harm.
  const size_t lead = reinterpret_cast<uintptr_t>(memory.data()) % page_size();
  if (memory.size() >= 8 * page_size()) madvise(memory.data() - lead, lead + memory.size(), kPopulateWrite);
#endif
}

void release_mapped_pages(std::span<const std::byte> mapped) {
  // A page shared with a neighbour goes too: the mapping is never written, so nothing is lost.
  const size_t lead = reinterpret_cast<uintptr_t>(mapped.data()) % page_size();
  madvise(const_cast<std::byte*>(mapped.data() - lead), lead + mapped.size(), MADV_DONTNEED);
}

std::string read_setting(const std::string& path) {
  std::array<char, 64> text{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace penlight::impl
