#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "support/failure.h"

namespace penlight::cli {

enum class ByteOrder { Little, Big };

inline bool holds(std::string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

inline bool has_at(std::string_view bytes, uint64_t offset, std::string_view expected) {
  return holds(bytes, offset, expected.size()) && bytes.substr(offset, expected.size()) == expected;
}

/// Part of a file, whose own fields said where it is.
inline std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  require(holds(bytes, offset, size),
          "the file is truncated or damaged: {} bytes are needed at offset {}, but there are only {} in all", size,
          offset, bytes.size());
  return bytes.substr(offset, size);
}

inline uint64_t read_unsigned(std::string_view bytes, uint64_t offset, size_t size,
                              ByteOrder order = ByteOrder::Little) {
  const std::string_view field = slice(bytes, offset, size);
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i) {
    value = value << 8 | static_cast<uint8_t>(field[order == ByteOrder::Big ? i : size - 1 - i]);
  }
  return value;
}

inline void append_little_endian(std::string& bytes, uint64_t value, size_t size) {
  for (size_t i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
}

}  // namespace penlight::cli
