#include <gtest/gtest.h>

#include <filesystem>

#include "fuzz/targets.h"
#include "support/model_fixture.h"

namespace penlight::fuzz {
namespace {

// Each is named after its target, and then after what it found.
TEST(Fuzz, KeptInputsGiveResultsOrErrors) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("fuzz/kept")) {
    const std::string name = entry.path().filename();
    const Target& target = target_named(name.substr(0, name.find('-')));
    EXPECT_NO_THROW(target.run(Input::parse(test::read_file(entry.path())))) << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Fuzz, SeedsGiveResultsOrErrors) {
  for (const Target& target : all_targets()) {
    const std::vector<Input> seeds = seeds_of(target);
    EXPECT_FALSE(seeds.empty()) << target.name;
    for (const Input& seed : seeds) EXPECT_NO_THROW(target.run(seed)) << target.name << " on " << seed.fixture;
  }
}

}  // namespace
}  // namespace penlight::fuzz
