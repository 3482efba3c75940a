// Each allocation of a load and of a call fails in its turn.

#include <gmock/gmock.h>

#include <array>
#include <functional>

#include "penlight/c_api.h"
#include "reliability/faults.h"
#include "reliability/heap.h"
#include "support/sample.h"
#include "support/script_archive.h"
#include "support/temporary_file.h"

namespace penlight::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Whether an allocation failed. If `action` then throws, it must say why.
bool meets_shortage(int64_t successes, bool lasts, const std::function<void()>& action) {
  try {
    const Shortage shortage(successes, lasts);
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::OutOfMemory) << "at allocation " << successes << ": " << error.what();
  }
  return Shortage::has_struck();
}

// The step grows, or the time would go with the square of the count. Each of the first 1,000 gets its turn.
void for_each_shortage(const std::function<bool(int64_t successes, bool lasts)>& attempt) {
  for (const bool lasts : {false, true}) {
    int64_t successes = 0;
    while (!testing::Test::HasFailure() && attempt(successes, lasts)) {
      successes += (1 + successes / 1000 * 6) * fault_stride();
    }
    EXPECT_GT(successes, 0);
  }
}

class Shortages : public testing::TestWithParam<std::string> {
 protected:
  const Sample sample{GetParam()};
  const LoadOptions options{.threads = 1, .data_files = sample.data_files};

  Module load() const { return Module::load(sample.path, options); }
};

TEST_P(Shortages, InALoadGiveAnErrorOrAWholeModuleAndLeakNothing) {
  expect_calls_match_pytorch(load(), sample.calls_path);
  for_each_shortage([&](int64_t successes, bool lasts) {
    const int64_t before = live_bytes();
    std::optional<Module> module;
    const bool has_struck = meets_shortage(successes, lasts, [&] { module = load(); });
    if (module) {
      expect_calls_match_pytorch(*module, sample.calls_path);
    } else {
      EXPECT_LE(live_bytes(), before) << "at allocation " << successes;
    }
    return has_struck;
  });
}

TEST_P(Shortages, InACallLeaveTheModuleUsable) {
  const Module module = load();
  const RecordedCall& call = sample.calls.front();
  const std::string expected = bits_of(module.call(call.method, call.arguments));
  // The first call plans, the second is traced, and the third runs that trace.
  for_each_shortage([&](int64_t successes, bool lasts) {
    module.release_memory();
    std::array<std::optional<Value>, 3> results;
    const bool has_struck = meets_shortage(successes, lasts, [&] {
      for (std::optional<Value>& result : results) result = module.call(call.method, call.arguments);
    });
    results.back() = module.call(call.method, call.arguments);
    for (const std::optional<Value>& result : results) EXPECT_TRUE(!result || bits_of(*result) == expected);
    return has_struck;
  });
}

INSTANTIATE_TEST_SUITE_P(Formats, Shortages, testing::ValuesIn(one_model_of_each_format()),
                         [](const auto& path) { return test_name_of(path.param); });

TEST(Shortage, InATrainingStepLeavesTheWeightsAsTheyWereOrAsTheyShouldBe) {
  const std::vector<Value> batch = {Tensor::zeros(DType::Float32, {2, 3, 4, 4})};
  const Value target = Tensor::zeros(DType::Int64, {2});
  const Module module = Module::load("fixtures/training/learner.pt", {.threads = 1});
  const Trainer trainer(module, {.optimizer = Optimizer::AdamW});
  const TemporaryFile start("");
  trainer.step(batch, target);
  trainer.save_checkpoint(start.path());
  const std::string before = bits_of(module.forward(batch));
  trainer.step(batch, target);
  const std::string after = bits_of(module.forward(batch));
  ASSERT_NE(before, after);
  for (int64_t successes = 0; !HasFailure(); successes += 1 + successes / 50) {
    trainer.load_checkpoint(start.path());
    if (!meets_shortage(successes, false, [&] { trainer.step(batch, target); })) break;
    if (bits_of(module.forward(batch)) == before) trainer.step(batch, target);
    EXPECT_TRUE(bits_of(module.forward(batch)) == after) << "at allocation " << successes;
  }
}

TEST(Shortage, LeavesAModulesStateAsItWasOrAsItShouldBe) {
  const std::vector<float> ones = {1, 1};
  const std::vector<Value> arguments = {Tensor::borrow(ones, {2})};
  for_each_shortage([&](int64_t successes, bool lasts) {
    const Module module = Module::load("fixtures/api/stateful.pt", {.threads = 1});
    module.call("add", arguments);
    module.release_memory();
    const bool has_struck = meets_shortage(successes, lasts, [&] { module.call("add", arguments); });
    const Tensor total = module.call("add", arguments).to_tensor();
    EXPECT_THAT(total.data<float>(), testing::AnyOf(testing::Each(2), testing::Each(3))) << successes;
    return has_struck;
  });
}

TEST(Shortage, LeavesTheStateAtAnOperatorsBoundaryWithOrWithoutATrace) {
  const std::vector<Value> index = {Tensor::zeros(DType::Int64, {1})};
  const Module module = Module::load("fixtures/engine/streams.pt", {.threads = 1});
  for (const int earlier : {0, 1, 4}) {
    for_each_shortage([&](int64_t successes, bool lasts) {
      const Module session = module.new_session();
      for (int i = 0; i < earlier; ++i) session.call("look_up", index);
      const bool has_struck = meets_shortage(successes, lasts, [&] { session.call("look_up", index); });
      // The method adds 1 to each of these, in this order.
      const Value state = session.call("state", {});
      const Tensor log = state.tensors()[0];
      const std::array made = {static_cast<int64_t>(log.data<float>()[0]), state.items()[1].to_int(),
                               static_cast<int64_t>(log.data<float>()[1])};
      EXPECT_TRUE(earlier + 1 >= made[0] && made[0] >= made[1] && made[1] >= made[2] && made[2] >= earlier)
          << testing::PrintToString(made) << " at allocation " << successes;
      return has_struck;
    });
  }
}

TEST(Shortage, NeverLeavesAModuleWithATensorThatWasNotComputed) {
  const std::string methods = R"(  field : Any
  def start(self) -> None:
    self.field = (torch.zeros([2]), [torch.zeros([2])], {0: torch.zeros([2])})
    return None
  def forward(self) -> Tensor:
    x, items, table, = unchecked_cast(Tuple[Tensor, List[Tensor], Dict[int, Tensor]], self.field)
    y = torch.add(torch.add(torch.add(x, items[-1]), table[0]), 1)
    _0 = torch.append(items, y)
    _1 = torch._set_item(table, 0, y)
    self.field = (y, items, table)
    return y
)";
  for_each_shortage([&](int64_t successes, bool lasts) {
    const Module module = load_script(methods, {.threads = 1}, std::string("X\5\0\0\0fieldN", 11));
    module.call("start", {});
    const bool has_struck = meets_shortage(successes, lasts, [&] { module.forward({}); });
    // It is 1 plus the number of the three stores that were made.
    EXPECT_THAT(module.forward({}).to_tensor().data<float>()[0], AllOf(testing::Ge(1), testing::Le(4))) << successes;
    return has_struck;
  });
}

TEST(Shortage, GivesAnErrorInC) {
  for_each_shortage([](int64_t successes, bool lasts) {
    penlight_error* error = nullptr;
    penlight_value* info = nullptr;
    const bool has_struck = meets_shortage(successes, lasts, [&] {
      penlight_module* module = penlight_load("fixtures/torchscript/plain.pt", nullptr, &error);
      if (module != nullptr) info = penlight_module_info(module, &error);
      penlight_module_free(module);
    });
    EXPECT_TRUE(info != nullptr || penlight_error_code(error) == PENLIGHT_ERROR_OUT_OF_MEMORY) << successes;
    penlight_value_free(info);
    penlight_error_free(error);
    return has_struck;
  });
}

TEST(Shortage, OfATensorNamesItsSizeAndItsOperator) {
  const Module module = load_script(
      "  def forward(self, n: int) -> Tensor:\n    return torch.tanh(torch.expand(torch.rand([1]), [n]))\n");
  const Error error = error_from([&] { module.forward({int64_t{1} << 39}); });
  EXPECT_EQ(error.code(), ErrorCode::OutOfMemory);
  EXPECT_THAT(error.what(), AllOf(HasSubstr("aten::tanh: out of memory"), HasSubstr("2199023255552 bytes")));
  EXPECT_EQ(module.forward({3}).to_tensor().numel(), 3);
}

}  // namespace
}  // namespace penlight::test
