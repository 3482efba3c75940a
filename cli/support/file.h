#pragma once

#include <string>
#include <string_view>

namespace penlight::cli {

/// All the bytes of a file or a pipe. The caller names the path in errors.
std::string read_file(const std::string& path);

/// Whether both paths exist, and lead to one file.
bool same_file(const std::string& a, const std::string& b);

/// Writes to standard output at once. Text is dropped if the reader has gone, as `head` does, so that the work can
/// finish; any other failure is an error.
void print(std::string_view text);

/// A file that appears whole at `commit` or not at all, leaving an earlier one untouched. A device or a pipe can't be
/// replaced, and is written directly. The caller names the path in errors.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes) const;
  void commit();

 private:
  std::string target_;
  std::string temporary_;  // Empty if there is nothing to rename or to remove.
  int descriptor_ = -1;
};

}  // namespace penlight::cli
