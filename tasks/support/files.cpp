#include "support/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "support/failure.h"

namespace penlight::tasks {

File open_file(const std::filesystem::path& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail(ErrorCode::Io, std::generic_category().message(errno));
  return file;
}

size_t read_some(const File& file, void* to, size_t size) {
  const size_t count = std::fread(to, 1, size, file.get());
  if (std::ferror(file.get()) != 0) fail(ErrorCode::Io, std::generic_category().message(errno));
  return count;
}

std::string read_file(const std::filesystem::path& path) {
  constexpr size_t kLargest = size_t{128} << 20;
  const File file = open_file(path);
  std::string bytes;
  std::array<char, 1 << 14> chunk{};
  for (size_t count = chunk.size(); count == chunk.size();) {
    count = read_some(file, chunk.data(), chunk.size());
    bytes.append(chunk.data(), count);
    require_valid(bytes.size() <= kLargest, "it is larger than the limit of ", kLargest >> 20, " MiB");
  }
  return bytes;
}

std::filesystem::path folder_of(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return path;
  return path.has_parent_path() ? path.parent_path() : ".";
}

}  // namespace penlight::tasks
