#include "support/sample.h"

#include <algorithm>
#include <filesystem>
#include <utility>

namespace penlight::test {
namespace {

namespace fs = std::filesystem;

// Forms of one model share their calls, which have its name without the last words.
std::string calls_path_of(const fs::path& model) {
  for (std::string stem = model.stem();; stem.resize(stem.rfind('_'))) {
    for (const fs::path& folder : {model.parent_path(), fs::path("fixtures/torchscript")}) {
      if (const fs::path path = folder / (stem + ".calls"); fs::exists(path)) return path;
    }
    if (stem.find('_') == std::string::npos) return {};
  }
}

}  // namespace

Sample::Sample(std::string model_path)
    : path(std::move(model_path)), bytes(read_file(path)), calls_path(calls_path_of(path)) {
  if (const fs::path data = fs::path(path).replace_extension(".ptd"); fs::exists(data)) data_files.push_back(data);
  if (!calls_path.empty()) calls = read_calls(calls_path);
}

Module Sample::load(std::string_view file, LoadOptions options) const {
  if (options.data_files.empty()) options.data_files = data_files;
  return Module::load_bytes(std::as_bytes(std::span(file)), options);
}

std::vector<std::string> fixtures_ending(const std::vector<std::string>& extensions) {
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator("fixtures")) {
    if (std::ranges::count(extensions, entry.path().extension().string()) > 0) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<std::string> one_model_of_each_format() {
  return {"fixtures/torchscript/plain.pt",       "fixtures/torchscript/plain_lite.ptl",
          "fixtures/lite/xnnpack_1_13_flat.ptl", "fixtures/executorch/classifier.pte",
          "fixtures/executorch/xnnpack_0_6.pte", "fixtures/executorch/vulkan_classifier.pte",
          "fixtures/exported/network_2_4.pt2",   "fixtures/exported/network_2_13.pt2"};
}

std::string test_name_of(const std::string& path) {
  std::string name = fs::path(path).filename();
  std::ranges::replace_if(
      name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name;
}

}  // namespace penlight::test
