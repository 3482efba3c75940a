#pragma once

#include <zlib.h>

#include <cstdint>
#include <string_view>

namespace penlight::cli::zip {

constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEnd = "PK\5\6";
constexpr std::string_view kEnd64 = "PK\6\6";
constexpr std::string_view kEnd64Locator = "PK\6\7";

/// In a 32-bit field, this says that the value is in the extra field `kExtra64`.
constexpr uint64_t kSeeExtra = 0xFFFFFFFF;
constexpr uint64_t kExtra64 = 1;

constexpr uint64_t kStored = 0;
constexpr uint64_t kDeflated = 8;

inline uint64_t checksum(std::string_view bytes, uint64_t so_far = 0) {
  // zlib takes a null pointer as a request to start again.
  return bytes.empty() ? so_far : crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

}  // namespace penlight::cli::zip
