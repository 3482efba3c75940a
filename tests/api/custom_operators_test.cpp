#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <mutex>

#include "penlight/penlight.h"
#include "support/model_fixture.h"

namespace penlight {
namespace {

using test::error_from;
using testing::HasSubstr;
using Arguments = std::vector<Value>;

// The operators of fixtures/api/make_custom.py.

Value scale(const Arguments& given) {
  Tensor result = given[0].to_tensor().to(DType::Float32);
  const bool by_tensor = given[1].kind() == Value::Kind::Tensor;
  for (int64_t i = 0; i < result.numel(); ++i) {
    result.mutable_data<float>()[i] *=
        by_tensor ? given[1].to_tensor().data<float>()[i] : static_cast<float>(given[1].to_float());
  }
  return result;
}

Value ends(const Arguments& given) {
  const auto pick = [&](const Value& part, float sign) {
    const std::vector<Value>& places = given[1].items();
    Tensor picked = Tensor::zeros(DType::Float32, {std::ssize(places)});
    for (size_t i = 0; i < places.size(); ++i)
      picked.mutable_data<float>()[i] = sign * part.to_tensor().data<float>()[places[i].to_int()];
    return picked;
  };
  return Value::tuple(
      {pick(given[0].items().front(), 1), pick(given[0].items().back(), given[2].to_string() == "minus" ? -1 : 1)});
}

Value accumulate(const Arguments& given) {
  Tensor total = given[0].to_tensor();
  for (int64_t i = 0; i < total.numel(); ++i) total.mutable_data<float>()[i] += given[1].to_tensor().data<float>()[i];
  return {};
}

Value misbehave(const Arguments& given) {
  if (given[1].to_string() == "throw") throw std::runtime_error("no sensor is attached");
  if (given[1].to_string() == "write") Tensor(given[0].to_tensor()).mutable_bytes();
  return 3;
}

class CustomOperators : public testing::Test {
  void SetUp() override {
    static std::once_flag once;
    std::call_once(once, [] {
      register_operator("my::scale(Tensor x, float by=2.0) -> Tensor", scale);
      register_operator("my::scale.Tensor(Tensor x, Tensor by) -> Tensor", scale);
      register_operator("my::ends(Tensor[] parts, int[] at, str mode, Tensor? bias) -> (Tensor, Tensor)", ends);
      register_operator("my::accumulate(Tensor(a!) total, Tensor x) -> ()", accumulate);
      register_operator("my::probe(Tensor x, str what) -> Tensor", misbehave);
    });
  }
};

TEST_F(CustomOperators, RunInEveryFormat) {
  for (const std::string extension : {"pt", "ptl", "pt2", "pte"}) {
    SCOPED_TRACE(extension);
    test::expect_calls_match_pytorch(Module::load("fixtures/api/custom." + extension), "fixtures/api/custom.calls");
  }
}

TEST_F(CustomOperators, WriteThroughAViewOfTheModulesState) {
  for (const std::string extension : {"pt", "ptl", "pt2"}) {
    SCOPED_TRACE(extension);
    test::expect_calls_match_pytorch(Module::load("fixtures/api/custom_writing." + extension),
                                     "fixtures/api/custom_writing.calls");
  }
}

TEST_F(CustomOperators, FailOnlyTheCall) {
  const Module module = Module::load("fixtures/api/custom_probe.pt");
  for (const auto& [what, words] :
       {std::pair{"throw", "no sensor is attached"}, {"write", "read-only"}, {"return", "Tensor"}}) {
    const Arguments arguments = {Tensor::zeros(DType::Float32, {2}), what};
    EXPECT_THAT(error_from([&] { module.forward(arguments); }).what(), AllOf(HasSubstr("my::probe"), HasSubstr(words)));
  }
}

TEST_F(CustomOperators, NeedANewAndValidSchema) {
  EXPECT_THAT(error_from([] { register_operator("aten::relu(Tensor self) -> Tensor", scale); }).what(),
              HasSubstr("already"));
  EXPECT_THAT(error_from([] { register_operator("my::broken(Tensor", scale); }).what(), HasSubstr("my::broken"));
}

}  // namespace
}  // namespace penlight
