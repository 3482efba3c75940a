#include "arrays/npz_reader.h"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "arrays/npy.h"
#include "arrays/zip_format.h"
#include "support/bytes.h"
#include "support/failure.h"
#include "support/text.h"

namespace penlight::cli {
namespace {

constexpr size_t kEndBytes = 22;
constexpr size_t kLocatorBytes = 20;
constexpr size_t kEntryBytes = 46;
constexpr size_t kLocalHeaderBytes = 30;
constexpr uint64_t kEncryptedFlag = 1;
// Deflate can't shrink anything further, which bounds the memory that a false size can claim.
constexpr uint64_t kMaxDeflateRatio = 1032;
constexpr size_t kNamesShown = 12;

struct Directory {
  uint64_t entries;
  uint64_t offset;
};

Directory find_directory(std::string_view bytes) {
  const size_t end =
      bytes.size() < kEndBytes ? std::string_view::npos : bytes.rfind(zip::kEnd, bytes.size() - kEndBytes);
  require(end != std::string_view::npos, "the archive is truncated: its {} bytes have no zip directory", bytes.size());
  if (end >= kLocatorBytes && has_at(bytes, end - kLocatorBytes, zip::kEnd64Locator)) {
    const uint64_t end64 = read_unsigned(bytes, end - kLocatorBytes + 8, 8);
    require(has_at(bytes, end64, zip::kEnd64), "the archive is damaged: there is no zip64 record at offset {}", end64);
    return {read_unsigned(bytes, end64 + 32, 8), read_unsigned(bytes, end64 + 48, 8)};
  }
  return {read_unsigned(bytes, end + 10, 2), read_unsigned(bytes, end + 16, 4)};
}

std::string_view find_extra(std::string_view extras, uint64_t wanted) {
  while (extras.size() >= 4) {
    const std::string_view content = slice(extras, 4, read_unsigned(extras, 2, 2));
    if (read_unsigned(extras, 0, 2) == wanted) return content;
    extras.remove_prefix(4 + content.size());
  }
  return {};
}

std::string inflate_all(std::string_view packed, uint64_t size) {
  require(size / kMaxDeflateRatio <= packed.size(), "the archive is damaged: {} bytes can't inflate to {}",
          packed.size(), size);
  std::string bytes(size, '\0');
  z_stream stream = {};
  require(inflateInit2(&stream, -MAX_WBITS) == Z_OK, "out of memory");
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.next_out = reinterpret_cast<Bytef*>(bytes.data());
  int status = Z_OK;
  while (status == Z_OK) {
    constexpr uint64_t kMaxStep = uint64_t{1} << 30;  // zlib counts in 32 bits.
    stream.avail_in = static_cast<uInt>(std::min<uint64_t>(packed.size() - stream.total_in, kMaxStep));
    stream.avail_out = static_cast<uInt>(std::min<uint64_t>(size - stream.total_out, kMaxStep));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const uint64_t inflated = stream.total_out;
  inflateEnd(&stream);
  require(status == Z_STREAM_END && inflated == size, "the archive is damaged: inflating failed after {} of {} bytes",
          inflated, size);
  return bytes;
}

}  // namespace

bool is_npz(std::string_view bytes) { return bytes.starts_with(zip::kLocalHeader) || bytes.starts_with(zip::kEnd); }

NpzReader::NpzReader(std::string bytes) : bytes_(std::move(bytes)) {
  require(is_npz(bytes_), "this is not an .npz archive: it starts with {}", excerpt(bytes_, 16));
  const Directory directory = find_directory(bytes_);
  uint64_t offset = directory.offset;
  for (uint64_t i = 0; i < directory.entries; ++i) offset = add_member(offset);
}

uint64_t NpzReader::add_member(uint64_t entry_offset) {
  const std::string_view entry = slice(bytes_, entry_offset, kEntryBytes);
  require(entry.starts_with(zip::kDirectoryEntry), "the archive is damaged: there is no zip entry at offset {}",
          entry_offset);
  std::string_view name = slice(bytes_, entry_offset + kEntryBytes, read_unsigned(entry, 28, 2));
  const std::string_view extras = slice(bytes_, entry_offset + kEntryBytes + name.size(), read_unsigned(entry, 30, 2));
  const uint64_t next = entry_offset + kEntryBytes + name.size() + extras.size() + read_unsigned(entry, 32, 2);

  Member member = {.flags = read_unsigned(entry, 8, 2),
                   .method = read_unsigned(entry, 10, 2),
                   .checksum = read_unsigned(entry, 16, 4),
                   .size = read_unsigned(entry, 24, 4),
                   .packed_size = read_unsigned(entry, 20, 4),
                   .offset = read_unsigned(entry, 42, 4)};
  uint64_t used = 0;
  for (uint64_t* const field : {&member.size, &member.packed_size, &member.offset}) {
    if (*field != zip::kSeeExtra) continue;
    *field = read_unsigned(find_extra(extras, zip::kExtra64), used, 8);
    used += 8;
  }
  if (name.ends_with(".npy")) {
    name.remove_suffix(4);
    members_[std::string(name)] = member;
  }
  return next;
}

std::vector<std::string> NpzReader::names() const {
  std::vector<std::string> all;
  all.reserve(members_.size());
  for (const auto& [name, member] : members_) all.push_back(name);
  return all;
}

std::string NpzReader::describe_names() const {
  std::vector<std::string> shown = names();
  if (shown.empty()) return "no NumPy arrays";
  if (shown.size() > kNamesShown) {
    shown.resize(kNamesShown);
    shown.push_back(fmt::format("and {} more", members_.size() - kNamesShown));
  }
  return printable(join(shown));
}

Tensor NpzReader::read(const std::string& name) const {
  auto found = members_.find(name);
  if (found == members_.end() && name.ends_with(".npy")) found = members_.find(name.substr(0, name.size() - 4));
  if (found == members_.end()) fail("there is no array {}; the archive holds {}", excerpt(name), describe_names());
  return concerning("array " + excerpt(name), [&] { return read(found->second); });
}

Tensor NpzReader::read(const Member& member) const {
  require((member.flags & kEncryptedFlag) == 0, "the archive is encrypted");
  require(member.method == zip::kStored || member.method == zip::kDeflated,
          "zip compression method {} is not supported; save it with numpy.savez_compressed", member.method);
  const std::string_view header = slice(bytes_, member.offset, kLocalHeaderBytes);
  require(header.starts_with(zip::kLocalHeader), "the archive is damaged: there is no zip header at offset {}",
          member.offset);
  const uint64_t start = member.offset + header.size() + read_unsigned(header, 26, 2) + read_unsigned(header, 28, 2);

  std::string_view content = slice(bytes_, start, member.packed_size);
  std::string inflated;
  if (member.method == zip::kDeflated) {
    inflated = inflate_all(content, member.size);
    content = inflated;
  }
  require(zip::checksum(content) == member.checksum, "the archive is damaged: the checksum does not match");
  return read_npy(content);
}

}  // namespace penlight::cli
