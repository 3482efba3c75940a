#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "ops/linalg/matmul.h"
#include "support/arrays.h"
#include "support/runtime.h"

namespace penlight::impl {
namespace {

TEST(SteadyWork, IsDoneOnlyWhenItsInputChanges) {
  TestRuntime runtime;
  for (const int call : {0, 1, 2, 3}) {
    const double level = call < 2 ? 1 : 2;
    const Tensor heard = array({2, 2}, {level, 0, 0, level});
    const Tensor x = array({1, 2}, {static_cast<double>(call), 1});
    runtime.flush();
    heard.storage()->is_steady = true;
    const Tensor result = matmul(x, matmul(heard, heard));
    EXPECT_THAT(runtime.flush(), testing::Contains("matmul").Times(call % 2 == 0 ? 2 : 1));
    EXPECT_THAT(values_of(result), testing::ElementsAre(call * level * level, level * level));
  }
}

}  // namespace
}  // namespace penlight::impl
