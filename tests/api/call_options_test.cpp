#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "penlight/penlight.h"
#include "support/script_archive.h"

namespace penlight {
namespace {

using testing::ElementsAre;

TEST(CallOptions, ASteadyArgumentThatChangesIsNoticed) {
  const Module module = test::load_script(R"(
  def forward(self: __torch__.M, x: Tensor, heard: Tensor) -> Tensor:
    return torch.add(x, torch.sum(torch.mm(heard, heard)))
)");
  std::vector<float> heard(4);
  for (int call = 0; call < 12; ++call) {
    const int level = call / 4;
    heard[3] = static_cast<float>(level);
    const std::vector<float> x = {static_cast<float>(call)};
    const Value sum =
        module.call("forward", {Tensor::borrow(x, {1}), Tensor::borrow(heard, {2, 2})}, {.steady_argument = 1});
    EXPECT_THAT(sum.to_tensor().data<float>(), ElementsAre(call + level * level));
  }
}

TEST(CallOptions, TheLastRowAloneStillSeesTheOthers) {
  const Module module = test::load_script(R"(
  def forward(self: __torch__.M, x: Tensor) -> Tensor:
    return torch.mm(torch.cumsum(x, 0), torch.ones([1, 2]))
)");
  const std::vector<float> x = {1, 2, 4};
  for (int call = 0; call < 8; ++call) {
    const bool is_last = call % 2 == 0;
    const Tensor rows = module.call("forward", {Tensor::borrow(x, {3, 1})}, {.last_row_only = is_last}).to_tensor();
    EXPECT_THAT(rows.shape(), ElementsAre(is_last ? 1 : 3, 2));
    EXPECT_EQ(rows.data<float>().back(), 7);
  }
}

}  // namespace
}  // namespace penlight
