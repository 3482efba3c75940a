#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/model_fixture.h"

namespace penlight::test {

/// A model among the fixtures, with what it takes to run it.
struct Sample {
  /// Such as "fixtures/lite/language_1_13_v5.ptl".
  explicit Sample(std::string model_path);

  /// Loads `file`, which stands for the model, with the model's data files.
  Module load(std::string_view file, LoadOptions options = {.threads = 1}) const;

  std::string path;
  std::string bytes;
  std::vector<std::string> data_files;
  /// Both are empty if none were recorded.
  std::string calls_path;
  std::vector<RecordedCall> calls;
};

/// The paths of all fixtures that have one of the extensions, in order.
std::vector<std::string> fixtures_ending(const std::vector<std::string>& extensions);

/// A small model of each format, and of each payload that has a reader of its own.
std::vector<std::string> one_model_of_each_format();

/// For a parameterised test: the file's name, in letters, digits and underscores.
std::string test_name_of(const std::string& path);

}  // namespace penlight::test
