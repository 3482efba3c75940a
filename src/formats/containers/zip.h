#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "core/buffer.h"

namespace penlight::impl {

/// A file in a zip archive, as the central directory lists it.
struct ZipEntry {
  std::string name;
  uint64_t header_offset = 0;
  uint64_t packed_size = 0;
  uint64_t size = 0;
  uint32_t crc = 0;
  uint16_t method = 0;
  bool is_encrypted = false;
};

constexpr uint64_t kWholeEntry = std::numeric_limits<uint64_t>::max();

/// The files, without the folders, in the directory's order.
std::vector<ZipEntry> read_zip_directory(const Buffer& file);

/// The first `limit` bytes of an entry: a slice of `file` if it is stored, and a new buffer if it is deflated.
Buffer read_zip_entry(const Buffer& file, const ZipEntry& entry, uint64_t limit = kWholeEntry);

/// Whether the two are deflated, and to the same bytes.
bool are_deflated_alike(const Buffer& file, const ZipEntry& a, const ZipEntry& b);

/// A whole entry of an archive that is no model's, and so has no limit on its size.
Buffer read_data_entry(const Buffer& file, const ZipEntry& entry);

/// Throws if the checksum is wrong. A deflated entry is verified whenever it is read.
void verify_if_stored(const Buffer& file, const ZipEntry& entry);

}  // namespace penlight::impl
