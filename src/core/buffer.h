#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace penlight::impl {

class Buffer;

/// Memory of a device's own, such as a GPU's. Its back end knows the rest.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  /// A copy, which is fetched once and lasts until the device writes here. Throws if the device has lost it.
  virtual const Buffer& on_host() const = 0;
};

/// A range of bytes, and a share in whatever keeps them alive.
class Buffer {
 public:
  static constexpr size_t kAlignment = 64;

  Buffer() = default;
  /// Uninitialised, writable and aligned to kAlignment. Throws an Error with the size if there is no room.
  static Buffer allocate(uint64_t size);
  /// Writable zeros, at least one, whose pages take memory only once they are written.
  static Buffer blank(uint64_t size);
  static Buffer copy_of(std::span<const std::byte> bytes);
  /// Read-only zeros. Many of them take no physical memory.
  static Buffer zeros(uint64_t size);
  /// Read-only, over memory that the caller keeps alive.
  static Buffer borrow(std::span<const std::byte> bytes);
  /// Read-only, over a whole file. What can't be mapped, such as a pipe, is read.
  static Buffer map_file(const std::string& path);
  /// The same over the contents that the file has now, whatever becomes of it.
  static Buffer copy_of_file(const std::string& path);
  /// Read-only, over part of an open file.
  static Buffer map_descriptor(int descriptor, uint64_t offset, uint64_t size);
  /// Reading its `data` fetches it.
  static Buffer on_device(std::shared_ptr<const DeviceMemory> memory, size_t size);

  /// A read-only part of this buffer that keeps all of it alive. Throws if the range does not lie inside.
  Buffer slice(uint64_t offset, uint64_t size) const;

  const std::byte* data() const { return kind_ == Kind::Device ? fetch() : data_; }
  /// Tells it from other buffers, wherever it lies.
  const std::byte* address() const { return data_; }
  size_t size() const { return size_; }
  std::span<const std::byte> bytes() const { return {data(), size_}; }
  /// Only for a writable buffer.
  std::byte* mutable_data() const;

  /// False for a default-constructed buffer; true for every other, even of size 0.
  explicit operator bool() const { return kind_ != Kind::Missing; }
  bool is_writable() const { return kind_ == Kind::Allocated; }
  /// Whether a write in place may reuse it, here or on its device.
  bool may_be_spent() const { return kind_ == Kind::Allocated || kind_ == Kind::Device; }
  bool is_mapped() const { return kind_ == Kind::Mapped; }
  bool is_all_zeros() const;
  bool is_borrowed() const { return kind_ == Kind::Borrowed; }
  /// Null for the process's own memory.
  const DeviceMemory* device_memory() const {
    return kind_ == Kind::Device ? static_cast<const DeviceMemory*>(owner_.get()) : nullptr;
  }

  /// Gives a mapped buffer's pages back to the system. They are read from the file again if they are needed.
  void release_pages() const;
  /// For a result that the app gets: it no longer counts against its module's memory.
  void hand_over() const;

 private:
  enum class Kind : uint8_t { Missing, Allocated, Shared, Zeros, Mapped, Borrowed, Device };

  const std::byte* fetch() const;
  static Buffer allocate(uint64_t size, bool is_blank);
  static Buffer over_pages(const std::shared_ptr<const std::byte>& pages, uint64_t size);

  Buffer(Kind kind, const std::byte* data, size_t size, std::shared_ptr<const void> owner)
      : owner_(std::move(owner)), data_(data), size_(size), kind_(kind) {}

  std::shared_ptr<const void> owner_;
  const std::byte* data_ = nullptr;
  size_t size_ = 0;
  Kind kind_ = Kind::Missing;
};

}  // namespace penlight::impl
