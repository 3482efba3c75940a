#include "core/buffer.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <vector>

#include "core/allowance.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/platform/input_file.h"
#include "core/platform/private_copy.h"

namespace penlight::impl {
namespace {

struct Allocation {
  static constexpr std::align_val_t kAlignment{Buffer::kAlignment};

  Allocation(uint64_t size, bool is_blank) : charge(size) {
    if (size <= kMaxBytes && is_blank) pages = map_zero_pages(static_cast<size_t>(size));
    if (size <= kMaxBytes)
      memory = is_blank ? pages.get() : operator new(static_cast<size_t>(size), kAlignment, std::nothrow);
    if (memory == nullptr) fail(ErrorCode::OutOfMemory, "out of memory: cannot allocate {} bytes", size);
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() {
    if (!pages) operator delete(memory, kAlignment);
  }

  mutable Charge charge;
  std::shared_ptr<std::byte> pages;
  void* memory = nullptr;
};

struct Mapping {
  std::shared_ptr<const std::byte> pages;
  size_t size;
};

Buffer read_to_end(const InputFile& file) {
  constexpr size_t kChunk = size_t{1} << 16;
  std::vector<std::byte> bytes;
  for (size_t size = 0;;) {
    Allowance::allow_for_input(size);
    require_room(uint64_t{3} * size);  // The vector doubles as it grows, and is copied at the end.
    bytes.resize(size + kChunk);
    const size_t count = file.read_some({bytes.data() + size, kChunk});
    if (count == 0) return Buffer::copy_of({bytes.data(), size}).slice(0, size);
    size += count;
  }
}

}  // namespace

Buffer Buffer::allocate(uint64_t size) { return allocate(size, false); }

Buffer Buffer::blank(uint64_t size) { return allocate(size, true); }

Buffer Buffer::allocate(uint64_t size, bool is_blank) {
  auto allocation = std::make_shared<Allocation>(size, is_blank);
  const auto* data = static_cast<std::byte*>(allocation->memory);
  return {Kind::Allocated, data, static_cast<size_t>(size), std::move(allocation)};
}

Buffer Buffer::copy_of(std::span<const std::byte> bytes) {
  Buffer buffer = allocate(bytes.size());
  std::ranges::copy(bytes, buffer.mutable_data());
  return buffer;
}

Buffer Buffer::zeros(uint64_t size) {
  require_room(size);
  // Unlike `new`, calloc leaves the pages of a large block untouched.
  std::unique_ptr<void, void (*)(void*)> memory(std::calloc(std::max<size_t>(size, 1), 1), std::free);
  if (!memory) fail(ErrorCode::OutOfMemory, "out of memory: cannot allocate {} bytes", size);
  const auto* data = static_cast<const std::byte*>(memory.get());
  return {Kind::Zeros, data, static_cast<size_t>(size), std::move(memory)};
}

Buffer Buffer::on_device(std::shared_ptr<const DeviceMemory> memory, size_t size) {
  const auto* address = reinterpret_cast<const std::byte*>(memory.get());
  return {Kind::Device, address, size, std::move(memory)};
}

const std::byte* Buffer::fetch() const { return device_memory()->on_host().data_; }

Buffer Buffer::borrow(std::span<const std::byte> bytes) { return {Kind::Borrowed, bytes.data(), bytes.size(), {}}; }

Buffer Buffer::map_file(const std::string& path) {
  const InputFile file(path);
  const std::optional<uint64_t> size = file.size();
  return size ? map_descriptor(file.descriptor(), 0, *size) : read_to_end(file);
}

Buffer Buffer::copy_of_file(const std::string& path) {
  const InputFile file(path);
  const uint64_t size = file.size().value_or(0);
  if (size == 0) return read_to_end(file);
  const std::shared_ptr<const std::byte> pages = map_private_copy(file);
  if (!pages) Allowance::allow_for_input(size);
  const Buffer copy = pages ? over_pages(pages, size) : allocate(size);
  if (!pages) file.read_at(0, {copy.mutable_data(), copy.size()});
  file.require_unchanged();
  return copy.slice(0, size);
}

Buffer Buffer::map_descriptor(int descriptor, uint64_t offset, uint64_t size) {
  const std::shared_ptr<const std::byte> pages = map_pages(descriptor, offset, size);
  return pages ? over_pages(pages, size) : allocate(0);
}

Buffer Buffer::over_pages(const std::shared_ptr<const std::byte>& pages, uint64_t size) {
  const Mapping mapping{pages, static_cast<size_t>(size)};
  return {Kind::Mapped, pages.get(), mapping.size, std::make_shared<Mapping>(mapping)};
}

Buffer Buffer::slice(uint64_t offset, uint64_t size) const {
  require_valid(offset <= size_ && size <= size_ - offset,
                "the file is truncated or damaged: {} bytes at offset {} do not lie inside {} bytes", size, offset,
                size_);
  if (kind_ == Kind::Device) return device_memory()->on_host().slice(offset, size);
  return {kind_ == Kind::Allocated ? Kind::Shared : kind_, data_ + offset, static_cast<size_t>(size), owner_};
}

std::byte* Buffer::mutable_data() const {
  ensure(is_writable(), "a read-only buffer was about to be written");
  return const_cast<std::byte*>(data_);
}

bool Buffer::is_all_zeros() const {
  return kind_ == Kind::Zeros || size_ == 0 ||
         (data()[0] == std::byte{0} && std::memcmp(data(), data() + 1, size_ - 1) == 0);
}

void Buffer::hand_over() const {
  if (kind_ == Kind::Allocated) static_cast<const Allocation*>(owner_.get())->charge.resize(0);
}

void Buffer::release_pages() const {
  if (kind_ != Kind::Mapped || size_ == 0) return;
  // A read also brings in the pages around it, which would otherwise stay for good.
  constexpr size_t kAround = size_t{256} << 10;
  const Mapping& whole = *static_cast<const Mapping*>(owner_.get());
  const auto start = static_cast<size_t>(data_ - whole.pages.get());
  const size_t before = std::min(start, kAround);
  release_mapped_pages({data_ - before, before + size_ + std::min(whole.size - start - size_, kAround)});
}

}  // namespace penlight::impl
