#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

namespace penlight::tasks {

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// The caller names the path in errors.

File open_file(const std::filesystem::path& path);
/// Fewer bytes than `size` only at the end of the file.
size_t read_some(const File& file, void* to, size_t size);
std::string read_file(const std::filesystem::path& path);

/// `path` if it is a folder, and otherwise the one that it lies in.
std::filesystem::path folder_of(const std::filesystem::path& path);

}  // namespace penlight::tasks
