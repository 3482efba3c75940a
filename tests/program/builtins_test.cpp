#include <gmock/gmock.h>

#include <limits>

#include "program/builtins/text_forms.h"
#include "support/model_fixture.h"
#include "support/script_archive.h"

namespace penlight::test {
namespace {

using testing::HasSubstr;

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();

// Evaluates printed code in which `lowest` and `highest` are the ends of int's range.
Value evaluate(const std::string& expression) {
  const std::string code = "class M(Module):\n  def forward(self, lowest: int, highest: int) -> Any:\n    return ";
  return load_from(zipped(script_entries(code + expression))).forward({kLowest, std::numeric_limits<int64_t>::max()});
}

Error failure_of(const std::string& expression) {
  return error_from([&] { evaluate(expression); });
}

TEST(Builtins, NumbersMatchPyTorch) { expect_model_matches_pytorch("fixtures/torchscript/numbers"); }
TEST(Builtins, ContainersMatchPyTorch) { expect_model_matches_pytorch("fixtures/torchscript/containers"); }
TEST(Builtins, StringsMatchPyTorch) { expect_model_matches_pytorch("fixtures/torchscript/strings"); }

// PyTorch's own results here are undefined, and some end its process.
TEST(Builtins, IntegersWrapAround) {
  const std::vector<std::pair<std::string, int64_t>> cases = {
      {"torch.add(highest, 1)", kLowest},
      {"torch.mul(highest, 2)", -2},
      {"torch.neg(lowest)", kLowest},
      {"ops.prim.abs(lowest)", kLowest},
      {"torch.floordiv(lowest, -1)", kLowest},
      {"torch.remainder(lowest, -1)", 0},
      {"torch.gcd(lowest, 6)", 2},
      {"torch.__lshift__(1, 64)", 0},
      {"torch.__rshift__(-5, 99)", -1},
      {"torch.__range_length(highest, lowest, lowest)", 2},
      {"torch.len(torch.slice([1, 2, 3], lowest, highest, highest))", 1},
      {"torch.len(torch.slice(\"abc\", highest, lowest, lowest))", 1},
      {"torch.find(\"abc\", \"c\", lowest, highest)", 2},
      {"torch.len(torch.center(\"abc\", lowest))", 3},
  };
  for (const auto& [expression, expected] : cases) EXPECT_EQ(evaluate(expression).to_int(), expected) << expression;
}

TEST(Builtins, RefuseWhatHasNoResult) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"torch.remainder(1, 0)", "divided by zero"},
      {"torch.__lshift__(1, -1)", "negative"},
      {"int(nan)", "nan can't be converted"},
      {"torch.floor(inf)", "inf can't be converted"},
      {"torch.factorial(21)", "64 bits"},
      {"torch.mul([1, 2], highest)", "more than the limit"},
      {"torch.ljust(\"a\", highest)", "more than the limit"},
      {"torch.pop(annotate(List[int], []))", "out of range"},
      {"[1][lowest]", "out of range"},
      {"torch.split(\"a\", \"\")", "separator is empty"},
      {"torch.format(\"{} {}\", 1)", "too few values"},
      {"torch.percentFormat(\"%\", 1)", "too few values"},
  };
  for (const auto& [expression, cause] : cases) EXPECT_THAT(failure_of(expression).cause(), HasSubstr(cause));
}

// PyTorch returns ints from these, against their schemas, so the fixtures can't hold them.
TEST(Builtins, TellNaNAndInfinityFromNumbers) {
  for (const char* yes : {"torch.isnan(nan)", "torch.isinf(-inf)", "torch.isfinite(1e+300)"}) {
    EXPECT_TRUE(evaluate(yes).to_bool()) << yes;
  }
  for (const char* no : {"torch.isnan(inf)", "torch.isinf(nan)", "torch.isfinite(nan)"}) {
    EXPECT_FALSE(evaluate(no).to_bool()) << no;
  }
}

TEST(Builtins, SortingNaNsKeepsEveryItem) {
  const Value sorted = evaluate("sorted(torch.mul([2., nan, 1.], 40))");
  ASSERT_EQ(sorted.items().size(), 120);
  EXPECT_EQ(std::ranges::count(sorted.items(), 2.0, &Value::to_float), 40);
}

TEST(Builtins, AScriptsExceptionHasItsOwnCode) {
  const Error error = failure_of(R"(ops.prim.RaiseException("too dark", "builtins.ValueError"))");
  EXPECT_EQ(error.code(), ErrorCode::Raised);
  EXPECT_EQ(error.cause(), "ValueError: too dark");
}

TEST(Builtins, GradModeIsWhatTheScriptSet) {
  const Value modes = evaluate("(torch.is_grad_enabled(), torch.set_grad_enabled(True), torch.is_grad_enabled())");
  EXPECT_FALSE(modes.items()[0].to_bool());
  EXPECT_TRUE(modes.items()[2].to_bool());
}

TEST(Builtins, PrintWritesALine) {
  testing::internal::CaptureStdout();
  evaluate("print(\"sizes\", [1, 2], 3.)");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "sizes [1, 2] 3.\n");
}

TEST(Builtins, FloatsAreReadExactly) {
  EXPECT_EQ(impl::parse_float("1.0000000000000001e-05"), 1e-5);
  EXPECT_EQ(impl::parse_float("-1.7976931348623157e+308"), std::numeric_limits<double>::lowest());
  EXPECT_EQ(impl::parse_float("2."), 2.0);
  for (const char* text : {"", ".", "1e", "1,5", "1.2.3", "0x10"}) EXPECT_FALSE(impl::parse_float(text)) << text;
}

}  // namespace
}  // namespace penlight::test
