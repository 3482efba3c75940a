#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>
#include <utility>

#include "support/failure.h"

namespace penlight::cli {
namespace {

constexpr size_t kBlockBytes = size_t{1} << 16;
// A pipe or a device may never end.
constexpr size_t kMaxStreamBytes = size_t{1} << 30;

[[noreturn]] void fail_with_errno(std::string_view action) {
  const std::string reason = std::generic_category().message(errno);
  throw Error(ErrorCode::Io, fmt::format("cannot {}: {}", action, reason));
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), std::min(bytes.size(), size_t{1} << 30));
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

mode_t default_permissions() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

struct CloseFile {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};

}  // namespace

std::string read_file(const std::string& path) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rb"));
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0) fail_with_errno("open the file");
  const bool regular = S_ISREG(status.st_mode);

  std::string bytes;
  if (regular) bytes.reserve(static_cast<size_t>(status.st_size));
  std::string block(kBlockBytes, '\0');
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) fail_with_errno("read the file");
    require(regular || bytes.size() + count <= kMaxStreamBytes, "the stream is longer than {} bytes; save it to a file",
            kMaxStreamBytes);
    bytes.append(block, 0, count);
  }
  return bytes;
}

bool same_file(const std::string& a, const std::string& b) {
  struct stat first = {};
  struct stat second = {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE) fail_with_errno("write to standard output");
}

AtomicFile::AtomicFile(const std::string& path) : target_(path) {
  struct stat status = {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_with_errno("write the file");
    return;
  }
  if (exists) {
    if (access(path.c_str(), W_OK) != 0) fail_with_errno("replace the file");
    // Replace what a symbolic link points to, and not the link.
    target_ = std::filesystem::canonical(path);
  }
  std::string temporary = std::filesystem::path(target_).replace_filename(".penlight-XXXXXX");
  descriptor_ = mkstemp(temporary.data());
  if (descriptor_ < 0) fail_with_errno("create the file");
  temporary_ = std::move(temporary);
  // This fails on file systems that have no permissions, where it does not matter.
  fchmod(descriptor_, exists ? status.st_mode & 0777 : default_permissions());
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) const {
  if (!write_all(descriptor_, bytes)) fail_with_errno("write the file");
}

void AtomicFile::commit() {
  if (temporary_.empty()) return;
  if (fsync(descriptor_) != 0 || close(std::exchange(descriptor_, -1)) != 0) fail_with_errno("write the file");
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno("replace the file");
  temporary_.clear();
}

}  // namespace penlight::cli
