#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace penlight::impl {

/// A file that is open for reading.
class InputFile {
 public:
  /// Throws an Error with the system's reason.
  explicit InputFile(std::string path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }
  /// None for what can only be read in order, such as a pipe.
  std::optional<uint64_t> size() const { return size_; }
  /// Fills some of `bytes`, and returns how many. That is 0 only at the end.
  size_t read_some(std::span<std::byte> bytes) const;
  /// Fills all of `bytes` from a file that has a size.
  void read_at(uint64_t offset, std::span<std::byte> bytes) const;
  /// Throws if the file was written since it was opened.
  void require_unchanged() const;

 private:
  [[noreturn]] void fail_as_changed() const;

  std::string path_;
  int descriptor_;
  std::optional<uint64_t> size_;
  uint64_t modified_ = 0;
};

/// Maps part of an open file read-only, for as long as the result lives. Null if the part is empty.
std::shared_ptr<const std::byte> map_pages(int descriptor, uint64_t offset, uint64_t size);

/// Writable zeros, each page of which takes memory only once it is written. Null if there is no room.
std::shared_ptr<std::byte> map_zero_pages(size_t size);

/// Asks for the pages of memory that is about to be filled all at once, which costs less than a fault for each.
void claim_pages(std::span<std::byte> memory);

/// Gives mapped pages back to the system. They are read from the file again if they are needed.
void release_mapped_pages(std::span<const std::byte> mapped);

/// The start of a file in which the kernel reports a setting. Empty if it can't be read.
std::string read_setting(const std::string& path);

}  // namespace penlight::impl
