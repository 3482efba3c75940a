// Built only in a selective build. Each of its models must have a .calls file beside it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <sstream>

#include "support/model_fixture.h"

namespace penlight {
namespace {

TEST(SelectiveBuild, RunsItsModels) {
  std::istringstream models(PENLIGHT_MODELS);
  for (std::string path; std::getline(models, path, ':');) {
    SCOPED_TRACE(path);
    test::expect_calls_match_pytorch(Module::load(path), std::filesystem::path(path).replace_extension(".calls"));
  }
}

TEST(SelectiveBuild, SaysHowToAddAnotherModel) {
  const Error error = test::error_from([] { Module::load("fixtures/api/noise.pt"); });
  EXPECT_EQ(error.code(), ErrorCode::Unsupported);
  EXPECT_THAT(error.what(), testing::HasSubstr("PENLIGHT_MODELS"));
}

TEST(SelectiveBuild, SaysThatItCannotTrain) {
  const std::string_view models = PENLIGHT_MODELS;  // NOLINT(readability-redundant-string-init): it may be empty.
  const Module module = Module::load(std::string(models.substr(0, models.find(':'))));
  EXPECT_THAT(test::error_from([&] { const Trainer trainer(module); }).hint(), testing::HasSubstr("PENLIGHT_TRAINING"));
}

}  // namespace
}  // namespace penlight
