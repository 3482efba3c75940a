#include "formats/containers/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "core/allowance.h"
#include "core/cancellation.h"
#include "core/checksum.h"
#include "formats/containers/byte_reader.h"

namespace penlight::impl {
namespace {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";
constexpr size_t kEndSize = 22;
constexpr size_t kLocatorSize = 20;
constexpr size_t kLongestComment = 0xFFFF;
constexpr uint64_t kInZip64Field = 0xFFFFFFFF;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;
// Deflate can do no better, so a larger claim is false, and is refused before memory is spent on it.
constexpr uint64_t kMaxRatio = 1032;

ByteReader record_at(std::string_view file, uint64_t offset, std::string_view signature) {
  ByteReader reader(file, "the zip archive");
  reader.take(offset);
  require_valid(reader.take(signature.size()) == signature,
                "the zip archive is damaged: the record at offset {} has a wrong signature", offset);
  return reader;
}

size_t find_end_record(std::string_view file) {
  const size_t first = file.size() - std::min(file.size(), kEndSize + kLongestComment);
  const size_t found =
      file.size() < kEndSize ? std::string_view::npos : file.substr(first).rfind(kEnd, file.size() - first - kEndSize);
  if (found == std::string_view::npos) {
    fail_with_hint(ErrorCode::InvalidModel, "copy or download the file again, and compare its size with the original's",
                   "the file is truncated: it starts as a zip archive, but its {} bytes end before the directory",
                   file.size());
  }
  return first + found;
}

std::string_view find_directory(const Buffer& file) {
  const std::string_view bytes = as_text(file);
  const size_t end = find_end_record(bytes);
  const bool is_zip64 = end >= kLocatorSize && bytes.substr(end - kLocatorSize).starts_with(kEnd64Locator);
  ByteReader reader = record_at(bytes, is_zip64 ? end - kLocatorSize : end, is_zip64 ? kEnd64Locator : kEnd);
  if (is_zip64) {
    reader.take(4);
    reader = record_at(bytes, reader.number(8), kEnd64);
  }
  reader.take(is_zip64 ? 36 : 8);  // Versions, disk numbers and counts.
  const uint64_t size = reader.number(is_zip64 ? 8 : 4);
  return as_text(file.slice(reader.number(is_zip64 ? 8 : 4), size));
}

void read_zip64_field(std::string_view extra, ZipEntry& entry) {
  for (ByteReader fields(extra, "a zip entry's extra field"); fields.rest().size() >= 4;) {
    const uint64_t id = fields.number(2);
    const uint64_t length = fields.number(2);
    ByteReader field(fields.take(std::min<uint64_t>(length, fields.rest().size())), "a zip64 field");
    if (id != 1) continue;
    for (uint64_t* value : {&entry.size, &entry.packed_size, &entry.header_offset}) {
      if (*value == kInZip64Field) *value = field.number(8);
    }
  }
}

ZipEntry read_directory_entry(ByteReader& reader) {
  require_valid(reader.take(4) == kDirectoryEntry, "the zip archive's directory is damaged");
  ZipEntry entry;
  reader.take(4);
  entry.is_encrypted = (reader.number(2) & 1) != 0;
  entry.method = static_cast<uint16_t>(reader.number(2));
  reader.take(4);
  entry.crc = static_cast<uint32_t>(reader.number(4));
  entry.packed_size = reader.number(4);
  entry.size = reader.number(4);
  const uint64_t name_length = reader.number(2);
  const uint64_t extra_length = reader.number(2);
  const uint64_t comment_length = reader.number(2);
  reader.take(8);
  entry.header_offset = reader.number(4);
  entry.name = reader.take(name_length);
  std::ranges::replace(entry.name, '\\', '/');  // As some Windows tools write them.
  read_zip64_field(reader.take(extra_length), entry);
  reader.take(comment_length);
  return entry;
}

// Fills `result`, which may be shorter than the whole entry. Returns false if the data is damaged or ends early.
bool inflate_into(const Buffer& packed, const Buffer& result) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) fail(ErrorCode::OutOfMemory, "out of memory: cannot start to inflate");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  const auto* in_end = reinterpret_cast<const Bytef*>(packed.data() + packed.size());
  auto* out_end = reinterpret_cast<Bytef*>(result.mutable_data() + result.size());
  stream.next_in = in_end - packed.size();
  stream.next_out = out_end - result.size();
  constexpr ptrdiff_t kStep = 1 << 24;  // zlib counts in 32 bits, and a load has a time limit.
  for (int status = Z_OK; status == Z_OK && stream.next_out != out_end;) {
    stream.avail_in = static_cast<uInt>(std::min(kStep, in_end - stream.next_in));
    stream.avail_out = static_cast<uInt>(std::min(kStep, out_end - stream.next_out));
    check_cancellation();
    status = inflate(&stream, Z_SYNC_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
  }
  return stream.next_out == out_end;
}

void verify(const Buffer& contents, const ZipEntry& entry) {
  if (entry.crc == 0) return;  // PyTorch writes that when it is told not to compute checksums.
  // A large table is mostly never read again, so it must not stay resident.
  constexpr size_t kPart = size_t{4} << 20;
  uint32_t crc = 0;
  for (size_t done = 0; done < contents.size(); done += kPart) {
    check_cancellation();
    const Buffer part = contents.slice(done, std::min(kPart, contents.size() - done));
    crc = crc32_of(part.bytes(), crc);
    if (contents.size() > kPart) part.release_pages();
  }
  if (crc == entry.crc) return;
  fail_with_hint(ErrorCode::InvalidModel, "copy or download the file again",
                 "the zip entry {} is damaged: its checksum is wrong", entry.name);
}

Buffer inflated(const Buffer& packed, const ZipEntry& entry, uint64_t limit) {
  const Buffer result = Buffer::allocate(std::min(limit, entry.size));
  require_valid(inflate_into(packed, result), "the zip entry {} is damaged: it can't be inflated", entry.name);
  if (result.size() == entry.size) verify(result, entry);
  return result.slice(0, result.size());
}

// The local header's sizes may be zero, and its padding is not in the directory.
Buffer packed_bytes(const Buffer& file, const ZipEntry& entry) {
  ByteReader header = record_at(as_text(file), entry.header_offset, kLocalHeader);
  header.take(22);
  const uint64_t name_length = header.number(2);
  header.take(name_length + header.number(2));
  return file.slice(file.size() - header.rest().size(), entry.packed_size);
}

Buffer read_entry(const Buffer& file, const ZipEntry& entry, uint64_t limit, uint64_t most_inflated) {
  if (entry.is_encrypted || (entry.method != kStored && entry.method != kDeflated)) {
    fail_with_hint(ErrorCode::Unsupported, "use the file as it was saved, or zip it again with deflate",
                   "the zip entry {} is {}", entry.name,
                   entry.is_encrypted ? "encrypted" : fmt::format("compressed with method {}", entry.method));
  }
  const Buffer packed = packed_bytes(file, entry);
  if (entry.method == kStored) return packed.slice(0, std::min(limit, entry.size));
  require_valid(entry.size / kMaxRatio <= packed.size(), "the zip entry {} is damaged: {} bytes can't inflate to {}",
                entry.name, packed.size(), entry.size);
  if (std::min(limit, entry.size) > most_inflated) {
    fail_at_limit(ErrorCode::InvalidModel, "inflated_bytes",
                  fmt::format("the zip entry {} inflates to {} bytes, which is more than {}", entry.name, entry.size,
                              most_inflated));
  }
  return inflated(packed, entry, limit);
}

}  // namespace

std::vector<ZipEntry> read_zip_directory(const Buffer& file) {
  std::vector<ZipEntry> entries;
  uint64_t room = file.size();
  for (ByteReader reader(find_directory(file), "the zip archive's directory"); !reader.rest().empty();) {
    ZipEntry entry = read_directory_entry(reader);
    // Entries that share their bytes could inflate without bound.
    require_valid(entry.packed_size <= room, "the zip archive is truncated or damaged: {} bytes can't hold {}",
                  file.size(), entry.name);
    room -= entry.packed_size;
    if (!entry.name.ends_with('/')) entries.push_back(std::move(entry));
  }
  return entries;
}

Buffer read_zip_entry(const Buffer& file, const ZipEntry& entry, uint64_t limit) {
  return read_entry(file, entry, limit, limits().inflated_bytes);
}

bool are_deflated_alike(const Buffer& file, const ZipEntry& a, const ZipEntry& b) {
  return a.method == kDeflated && b.method == kDeflated && a.is_encrypted == b.is_encrypted && a.crc == b.crc &&
         a.size == b.size && as_text(packed_bytes(file, a)) == as_text(packed_bytes(file, b));
}

Buffer read_data_entry(const Buffer& file, const ZipEntry& entry) {
  return read_entry(file, entry, kWholeEntry, kWholeEntry);
}

void verify_if_stored(const Buffer& file, const ZipEntry& entry) {
  if (entry.method == kStored && !entry.is_encrypted) verify(read_zip_entry(file, entry), entry);
}

}  // namespace penlight::impl
