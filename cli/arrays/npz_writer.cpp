#include "arrays/npz_writer.h"

#include <algorithm>
#include <initializer_list>

#include "arrays/npy.h"
#include "arrays/zip_format.h"
#include "support/bytes.h"
#include "support/file.h"

// Members are always zip64, as NumPy's are, so that large results take no path of their own.

namespace penlight::cli {
namespace {

constexpr uint64_t kZip64Version = 45;
constexpr uint64_t kUtf8NameFlag = 1 << 11;
constexpr uint64_t kEarliestDate = 1 << 5 | 1;  // 1 January 1980.

struct Field {
  uint64_t value;
  size_t size;
};

std::string record(std::string_view signature, std::initializer_list<Field> fields) {
  std::string bytes(signature);
  for (const Field& field : fields) append_little_endian(bytes, field.value, field.size);
  return bytes;
}

struct Member {
  std::string name;
  uint64_t checksum;
  uint64_t size;
  uint64_t offset;
};

/// The run of fields that a local header and a directory entry have in common.
std::string common_fields(const Member& member, std::string_view extra) {
  return record("", {{kZip64Version, 2},
                     {kUtf8NameFlag, 2},
                     {zip::kStored, 2},
                     {0, 2},
                     {kEarliestDate, 2},
                     {member.checksum, 4},
                     {zip::kSeeExtra, 4},
                     {zip::kSeeExtra, 4},
                     {member.name.size(), 2},
                     {extra.size(), 2}});
}

std::string local_header(const Member& member) {
  const std::string extra = record("", {{zip::kExtra64, 2}, {16, 2}, {member.size, 8}, {member.size, 8}});
  return std::string(zip::kLocalHeader) + common_fields(member, extra) + member.name + extra;
}

std::string directory_entry(const Member& member) {
  const std::string extra =
      record("", {{zip::kExtra64, 2}, {24, 2}, {member.size, 8}, {member.size, 8}, {member.offset, 8}});
  const std::string no_comment_disk_or_attributes(10, '\0');
  return record(zip::kDirectoryEntry, {{kZip64Version, 2}}) + common_fields(member, extra) +
         no_comment_disk_or_attributes + record("", {{zip::kSeeExtra, 4}}) + member.name + extra;
}

std::string end_records(uint64_t count, uint64_t size, uint64_t offset) {
  const uint64_t count16 = std::min<uint64_t>(count, 0xFFFF);
  std::string end = record(zip::kEnd, {{0, 4},
                                       {count16, 2},
                                       {count16, 2},
                                       {std::min(size, zip::kSeeExtra), 4},
                                       {std::min(offset, zip::kSeeExtra), 4},
                                       {0, 2}});
  // NumPy knows an empty archive only if it starts with this record.
  if (count == 0) return end;
  return record(zip::kEnd64, {{44, 8},
                              {kZip64Version, 2},
                              {kZip64Version, 2},
                              {0, 8},
                              {count, 8},
                              {count, 8},
                              {size, 8},
                              {offset, 8}}) +
         record(zip::kEnd64Locator, {{0, 4}, {offset + size, 8}, {1, 4}}) + end;
}

}  // namespace

void write_npz(const std::string& path, const std::vector<NamedArray>& arrays) {
  AtomicFile file(path);
  std::string directory;
  uint64_t offset = 0;
  for (const auto& [name, tensor] : arrays) {
    const std::string header = npy_header(tensor.dtype(), tensor.shape());
    const std::string_view elements(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
    const Member member = {.name = name + ".npy",
                           .checksum = zip::checksum(elements, zip::checksum(header)),
                           .size = header.size() + elements.size(),
                           .offset = offset};
    const std::string headers = local_header(member) + header;
    file.write(headers);
    file.write(elements);
    offset += headers.size() + elements.size();
    directory += directory_entry(member);
  }
  file.write(directory + end_records(arrays.size(), directory.size(), offset));
  file.commit();
}

}  // namespace penlight::cli
