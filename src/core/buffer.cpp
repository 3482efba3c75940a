#include "core/buffer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <system_error>
#include <vector>

#include "core/allowance.h"
#include "core/error.h"

namespace penlight::impl {
namespace {

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

std::string last_system_error() { return std::generic_category().message(errno); }

struct OpenFile {
  int descriptor;

  explicit OpenFile(const std::string& path) : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (descriptor >= 0) close(descriptor);
  }
};

struct Allocation {
  static constexpr std::align_val_t kAlignment{Buffer::kAlignment};

  explicit Allocation(size_t size) : charge(size) {
    if (size <= PTRDIFF_MAX) memory = operator new(size, kAlignment, std::nothrow);
    if (memory == nullptr) fail(ErrorCode::OutOfMemory, "out of memory: cannot allocate {} bytes", size);
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { operator delete(memory, kAlignment); }

  mutable Charge charge;
  void* memory = nullptr;
};

Buffer read_to_end(int descriptor, const std::string& path) {
  constexpr size_t kChunk = size_t{1} << 16;
  std::vector<std::byte> bytes;
  for (size_t size = 0;;) {
    Allowance::allow_for_input(size);
    require_room(3 * size);  // The vector doubles as it grows, and is copied at the end.
    bytes.resize(size + kChunk);
    const ssize_t count = read(descriptor, bytes.data() + size, kChunk);
    if (count == 0) return Buffer::copy_of({bytes.data(), size}).slice(0, size);
    if (count < 0 && errno != EINTR) fail(ErrorCode::Io, "cannot read {}: {}", path, last_system_error());
    size += std::max<ssize_t>(count, 0);
  }
}

}  // namespace

Buffer Buffer::allocate(size_t size) {
  auto allocation = std::make_shared<Allocation>(size);
  const auto* data = static_cast<std::byte*>(allocation->memory);
  return {Kind::Allocated, data, size, std::move(allocation)};
}

Buffer Buffer::copy_of(std::span<const std::byte> bytes) {
  Buffer buffer = allocate(bytes.size());
  std::ranges::copy(bytes, buffer.mutable_data());
  return buffer;
}

Buffer Buffer::borrow(std::span<const std::byte> bytes) { return {Kind::Borrowed, bytes.data(), bytes.size(), {}}; }

Buffer Buffer::map_file(const std::string& path) {
  const OpenFile file(path);
  struct stat status {};
  if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) {
    const bool missing = errno == ENOENT;
    const std::string reason = last_system_error();
    fail_with_hint(ErrorCode::Io,
                   missing ? "check the path; a model packed in an app is loaded by descriptor or from bytes" : "",
                   "cannot open {}: {}", path, reason);
  }
  if (!S_ISREG(status.st_mode)) return read_to_end(file.descriptor, path);
  return map_descriptor(file.descriptor, 0, status.st_size);
}

Buffer Buffer::map_descriptor(int descriptor, uint64_t offset, uint64_t size) {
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
  if (size == 0) return allocate(0);

  const size_t lead = offset % page_size();
  const size_t length = lead + size;
  void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, descriptor, static_cast<off_t>(offset - lead));
  if (start == MAP_FAILED) fail(ErrorCode::Io, "cannot map {} bytes of the file: {}", size, last_system_error());
  const std::shared_ptr<void> mapping(start, [length](void* address) { munmap(address, length); });
  return {Kind::Mapped, static_cast<std::byte*>(start) + lead, size, mapping};
}

Buffer Buffer::slice(uint64_t offset, uint64_t size) const {
  require_valid(offset <= size_ && size <= size_ - offset,
                "the file is truncated or damaged: {} bytes at offset {} do not lie inside {} bytes", size, offset,
                size_);
  return {kind_ == Kind::Allocated ? Kind::Shared : kind_, data_ + offset, size, owner_};
}

std::byte* Buffer::mutable_data() const {
  ensure(is_writable(), "a read-only buffer was about to be written");
  return const_cast<std::byte*>(data_);
}

void Buffer::hand_over() const {
  if (kind_ == Kind::Allocated) static_cast<const Allocation*>(owner_.get())->charge.resize(0);
}

void Buffer::release_pages() const {
  if (kind_ != Kind::Mapped || size_ == 0) return;
  // A page shared with a neighbour goes too: the mapping is never written, so nothing is lost.
  const size_t lead = reinterpret_cast<uintptr_t>(data_) % page_size();
  madvise(const_cast<std::byte*>(data_ - lead), lead + size_, MADV_DONTNEED);
}

}  // namespace penlight::impl
