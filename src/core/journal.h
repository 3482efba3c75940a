#pragma once

#include <cstddef>
#include <memory>
#include <vector>

namespace penlight::impl {

/// The bytes that writes in place have replaced, so that a call that fails can put them back.
class Journal {
 public:
  /// A write to memory that the process can't reach.
  class DeviceWrite {
   public:
    virtual ~DeviceWrite() = default;
    virtual void undo() noexcept = 0;
  };

  /// To be called before those bytes are overwritten. They must stay allocated until `roll_back` or `clear`.
  void save(std::byte* place, size_t size);
  void add(std::shared_ptr<DeviceWrite> write) { device_writes_.push_back(std::move(write)); }
  void roll_back() noexcept;
  void clear() noexcept;

 private:
  struct Entry {
    std::byte* place;
    size_t start;
    size_t size;
  };

  std::vector<Entry> entries_;
  std::vector<std::byte> saved_;
  std::vector<std::shared_ptr<DeviceWrite>> device_writes_;
};

}  // namespace penlight::impl
