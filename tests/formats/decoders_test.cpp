#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "support/model_fixture.h"

namespace penlight::test {
namespace {

TEST(Decoders, RunInEachFormOfFile) {
  for (const char* name : {"portable.pte", "xnnpack.pte", "vulkan.pte", "functionalized.pt2", "subclass_int8.pt2",
                           "subclass_int4.pt2", "subclass_rounded.pt2"}) {
    SCOPED_TRACE(name);
    std::filesystem::path path = std::filesystem::path("fixtures/tasks/forms") / name;
    const Module module = load_from(read_file(path));
    expect_calls_match_pytorch(module, path.replace_extension(".calls"));
  }
}

}  // namespace
}  // namespace penlight::test
