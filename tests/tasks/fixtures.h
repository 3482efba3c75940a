#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "penlight/tasks/model_files.h"
#include "support/model_fixture.h"

namespace penlight {

using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

inline const std::string kTasks = "fixtures/tasks/";

/// What the Python libraries gave. See fixtures/tasks/make_fixtures.py.
inline nlohmann::ordered_json expected_in(const std::string& folder) {
  return nlohmann::ordered_json::parse(test::read_file(kTasks + folder + "/expected.json"));
}

inline ModelFiles files_in(const std::string& folder) {
  ModelFiles files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kTasks + folder)) {
    if (entry.is_regular_file())
      files[entry.path().lexically_relative(kTasks + folder)] = test::read_file(entry.path());
  }
  return files;
}

template <class Action>
std::string refusal(const Action& action) {
  return test::error_from(action).what();
}

}  // namespace penlight
