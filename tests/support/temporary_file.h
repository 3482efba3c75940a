#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

namespace penlight::test {

/// Holds `bytes` while it lives.
class TemporaryFile {
 public:
  explicit TemporaryFile(std::string_view bytes) {
    const int descriptor = mkstemp(path_.data());
    const bool is_written = write(descriptor, bytes.data(), bytes.size()) == std::ssize(bytes);
    close(descriptor);
    if (!is_written) throw std::runtime_error("cannot write " + path_);
  }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "penlight-XXXXXX";
};

}  // namespace penlight::test
