#pragma once

#include <map>
#include <string>
#include <string_view>

#include "formats/containers/zip.h"

namespace penlight::impl {

/// A zip file as PyTorch uses it: entries are named from the model's root folder, whatever that is called, and what
/// other tools added around that folder is left out.
class Archive {
 public:
  using Files = std::map<std::string, Buffer, std::less<>>;

  explicit Archive(Buffer file);
  /// Of entries that came from another container.
  explicit Archive(Files files);

  const std::map<std::string, ZipEntry, std::less<>>& entries() const { return entries_; }
  bool has(std::string_view name) const { return entries_.contains(name); }
  /// `folder` ends in a slash.
  bool has_folder(std::string_view folder) const;

  /// Throws if there is no such entry.
  const ZipEntry& entry(std::string_view name) const;
  /// The entry's first `limit` bytes.
  Buffer read(std::string_view name, uint64_t limit = kWholeEntry) const;
  bool are_deflated_alike(std::string_view a, std::string_view b) const {
    return impl::are_deflated_alike(file_, entry(a), entry(b));
  }
  /// Throws if the checksum of an entry that is stored uncompressed is wrong.
  void verify_stored() const;

 private:
  Buffer file_;
  Files unzipped_;
  std::map<std::string, ZipEntry, std::less<>> entries_;
};

}  // namespace penlight::impl
