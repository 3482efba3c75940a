#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "penlight/tensor.h"

namespace penlight::cli {

/// True of every zip archive.
bool is_npz(std::string_view bytes);

/// What `numpy.savez` and `numpy.savez_compressed` write.
class NpzReader {
 public:
  explicit NpzReader(std::string bytes);

  /// Sorted, and without ".npy", as NumPy gives them.
  std::vector<std::string> names() const;
  /// The first names, for a message.
  std::string describe_names() const;
  Tensor read(const std::string& name) const;

 private:
  struct Member {
    uint64_t flags = 0;
    uint64_t method = 0;
    uint64_t checksum = 0;
    uint64_t size = 0;
    uint64_t packed_size = 0;
    uint64_t offset = 0;
  };

  /// Returns the offset of the next entry.
  uint64_t add_member(uint64_t entry_offset);
  Tensor read(const Member& member) const;

  std::string bytes_;
  std::map<std::string, Member> members_;
};

}  // namespace penlight::cli
