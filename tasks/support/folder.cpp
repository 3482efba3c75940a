#include "support/folder.h"

#include "support/failure.h"
#include "support/files.h"

namespace penlight::tasks {

Folder::Folder(const std::vector<std::filesystem::path>& paths) {
  for (const std::filesystem::path& path : paths) folders_.push_back(folder_of(path));
}

std::optional<std::filesystem::path> Folder::find(const std::string& name) const {
  std::error_code ignored;
  for (const std::filesystem::path& folder : folders_) {
    if (std::filesystem::exists(folder / name, ignored)) return folder / name;
  }
  return std::nullopt;
}

std::string Folder::path_of(const std::string& name) const { return find(name).value_or(name); }

std::optional<std::string> Folder::read(const std::string& name) const {
  if (const auto given = files_.find(name); given != files_.end()) return given->second;
  const std::optional<std::filesystem::path> path = find(name);
  if (!path) return std::nullopt;
  return guarded(path->native(), [&] { return read_file(*path); });
}

Json Folder::settings(const std::string& name) const {
  const std::optional<std::string> text = read(name);
  if (!text) return Json::object();
  return guarded(path_of(name), [&] {
    Json json = parse_json(*text, "it", ErrorCode::InvalidModel);
    require_valid(json.is_structured(), "it must hold a JSON object");
    return json;
  });
}

}  // namespace penlight::tasks
