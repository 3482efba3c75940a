#include "formats/containers/safetensors.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/allowance.h"
#include "core/platform/atomic_file.h"
#include "formats/containers/byte_reader.h"
#include "formats/containers/json.h"

// A file is the length of a JSON header in 8 bytes, the header, and the tensors' bytes without gaps.

namespace penlight::impl {
namespace {

using Code = std::pair<std::string_view, DType>;
constexpr auto kCodes = std::to_array<Code>({{"F32", DType::Float32},
                                             {"F64", DType::Float64},
                                             {"F16", DType::Float16},
                                             {"BF16", DType::BFloat16},
                                             {"I64", DType::Int64},
                                             {"I32", DType::Int32},
                                             {"I16", DType::Int16},
                                             {"U16", DType::UInt16},
                                             {"U32", DType::UInt32},
                                             {"I8", DType::Int8},
                                             {"U8", DType::UInt8},
                                             {"BOOL", DType::Bool},
                                             {"C64", DType::Complex64}});

std::string json_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const bool is_plain = static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\';
    result += is_plain ? std::string(1, c) : fmt::format("\\u{:04x}", static_cast<int>(c));
  }
  return result + '"';
}

TensorFile::Entry entry_of(const Json& description, const Buffer& data) {
  const auto code = std::ranges::find(kCodes, description["dtype"].to_text(), &Code::first);
  require(code != kCodes.end(), "{} has the dtype {}, which Penlight lacks", description.key(),
          description["dtype"].to_text());
  TensorType type{code->second, {}};
  for (const Json& size : description["shape"].items()) type.sizes.push_back(size.to_int());
  const auto start = static_cast<uint64_t>(description["data_offsets"].at(0).to_int());
  const uint64_t size = static_cast<uint64_t>(description["data_offsets"].at(1).to_int()) - start;
  require(size == static_cast<uint64_t>(numel(type.sizes)) * size_of(type.dtype), "{} is {}, but has {} bytes",
          description.key(), type, size);
  return {type, data.slice(start, size)};
}

}  // namespace

TensorFile TensorFile::parse(const Buffer& file) {
  const std::string_view text = as_text(file);
  if (text.starts_with("PK\3\4") || text.starts_with("\x80\2\x8a")) {
    fail_with_hint(ErrorCode::InvalidArgument, "save a state_dict with safetensors.torch.save_file",
                   "it looks like a file from torch.save, or a model");
  }
  uint64_t length = 0;
  require(text.size() > sizeof(length) && text[sizeof(length)] == '{', "it {}",
          text.empty() ? "is empty" : "does not start as one");
  std::memcpy(&length, file.data(), sizeof(length));
  const Json header = Json::parse(as_text(file.slice(sizeof(length), length)), "its header");
  const Buffer data = file.slice(sizeof(length) + length, file.size() - sizeof(length) - length);
  TensorFile contents;
  for (const Json& member : header.members()) {
    if (member.key() != "__metadata__") {
      contents.entries[member.key()] = entry_of(member, data);
    } else if (!member.is_null()) {
      for (const Json& note : member.members()) contents.metadata[note.key()] = note.to_text();
    }
  }
  return contents;
}

TensorFile TensorFile::read(const std::string& path) {
  const Buffer file = [&] {
    try {
      return Buffer::map_file(path);
    } catch (const Error& error) {
      throw Error(error.code(), error.cause());  // Its hint is about models.
    }
  }();
  try {
    return parse(file);
  } catch (const Error& error) {
    rethrow_if_shortage(error);
    fail_with_hint(ErrorCode::InvalidArgument, error.hint(), "cannot read {} as a safetensors file: {}", path,
                   error.cause());
  }
}

void TensorFile::write(const std::string& path) const {
  // With the widest first, every tensor is aligned.
  std::vector<const std::pair<const std::string, Entry>*> ordered;
  ordered.reserve(entries.size());
  for (const auto& entry : entries) ordered.push_back(&entry);
  std::ranges::stable_sort(ordered, std::greater(),
                           [](const auto* entry) { return size_of(entry->second.type.dtype); });

  std::string header = R"({"__metadata__":{"format":"pt")";
  for (const auto& [key, text] : metadata) header += fmt::format(",{}:{}", json_string(key), json_string(text));
  header += '}';
  uint64_t offset = 0;
  for (const auto* named : ordered) {
    const auto& [name, entry] = *named;
    const auto code = std::ranges::find(kCodes, entry.type.dtype, &Code::second);
    if (code == kCodes.end()) fail(ErrorCode::Unsupported, "safetensors can't hold {}, which is {}", name, entry.type);
    header += fmt::format(R"(,{}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", json_string(name), code->first,
                          entry.type.sizes, offset, offset + entry.bytes.size());
    offset += entry.bytes.size();
  }
  header += '}';
  try {
    Json::parse(header, "the header");
  } catch (const Error&) {
    fail(ErrorCode::InvalidArgument, "cannot write {}: a note or a weight's name is not UTF-8", path);
  }
  const uint64_t length = round_up(std::ssize(header), 8);
  header.resize(length, ' ');

  std::vector<std::span<const std::byte>> parts = {std::as_bytes(std::span(&length, 1)),
                                                   std::as_bytes(std::span(header))};
  for (const auto* named : ordered) parts.push_back(named->second.bytes.bytes());
  replace_file(path, parts);
}

}  // namespace penlight::impl
