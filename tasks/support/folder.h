#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "penlight/tasks/model_files.h"
#include "support/json.h"

namespace penlight::tasks {

/// Where the files that go with a model are looked for: in some folders in turn, or in what the app gave.
class Folder {
 public:
  /// Each is a folder, or a file in one.
  explicit Folder(const std::vector<std::filesystem::path>& paths);
  explicit Folder(ModelFiles files) : files_(std::move(files)) {}

  /// None if there is no such file.
  std::optional<std::string> read(const std::string& name) const;
  /// The JSON in a file, or an empty object if there is no such file.
  Json settings(const std::string& name) const;

  /// For messages.
  std::string path_of(const std::string& name) const;
  std::string describe() const { return folders_.empty() ? "the model's files" : folders_[0].native(); }

 private:
  std::optional<std::filesystem::path> find(const std::string& name) const;

  std::vector<std::filesystem::path> folders_;
  ModelFiles files_;
};

}  // namespace penlight::tasks
