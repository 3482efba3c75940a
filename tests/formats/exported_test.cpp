#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "formats/containers/json.h"
#include "formats/exported/formula.h"
#include "formats/pytree.h"
#include "support/model_fixture.h"
#include "support/script_archive.h"

namespace penlight::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

std::string bytes_of(const std::string& name) { return read_file("fixtures/exported/" + name + ".pt2"); }

template <class T>
Tensor tensor_of(DType dtype, const Shape& shape, const std::vector<T>& values) {
  Tensor tensor = Tensor::zeros(dtype, shape);
  std::ranges::copy(values, tensor.mutable_data<T>().begin());
  return tensor;
}

Tensor floats(const std::vector<float>& values) { return tensor_of(DType::Float32, {std::ssize(values)}, values); }

std::vector<float> floats_in(const Tensor& tensor) {
  return {tensor.data<float>().begin(), tensor.data<float>().end()};
}

std::string& entry_ending_in(Entries& entries, std::string_view end) {
  for (auto& [name, content] : entries) {
    if (name.ends_with(end)) return content;
  }
  throw std::logic_error("the fixture has no such entry");
}

// The model with the first `from` in one of its entries replaced.
std::string edited(const std::string& name, std::string_view entry, std::string_view from, std::string_view to) {
  Entries entries = unzipped(bytes_of(name));
  std::string& content = entry_ending_in(entries, entry);
  content.replace(content.find(from), from.size(), to);
  return zipped(entries);
}

class ExportedModel : public testing::TestWithParam<const char*> {};

TEST_P(ExportedModel, MatchesPyTorchWhetherStoredOrDeflated) {
  const std::string name = GetParam();
  for (const std::string& bytes : {bytes_of(name), zipped(unzipped(bytes_of(name)))}) {
    expect_calls_match_pytorch(load_from(bytes), "fixtures/exported/" + name + ".calls");
  }
}

INSTANTIATE_TEST_SUITE_P(Exported, ExportedModel,
                         testing::Values("network_2_1", "network_2_4", "network_2_8", "network_2_13",
                                         "network_core_2_13", "stateful_2_1", "stateful_2_4", "stateful_2_8",
                                         "stateful_2_13", "stateful_core_2_13", "nested_2_4", "nested_2_13",
                                         "sizes_2_4", "sizes_2_13", "branch_2_4", "branch_2_13", "guarded_2_13",
                                         "counted_2_13", "loops_2_13", "autocast_2_13", "effects_2_13", "batched_2_13",
                                         "unsigned_2_13", "reinterprets_2_13"),
                         [](const auto& model) { return std::string(model.param); });

TEST(Exported, DescribesItself) {
  for (const char* name : {"network_2_4", "network_2_13"}) {
    const Module module = load_from(bytes_of(name));
    EXPECT_THAT(module.info().format, HasSubstr("torch.export"));
    EXPECT_EQ(module.info().extra_files.at("labels.txt"), "cat\ndog");
    EXPECT_EQ(module.info().methods.at(0).parameters.at(0).name, "image");
    // 144 floats, with the tied weight once, and batch norm's int64 counter.
    EXPECT_EQ(module.info().weight_bytes, 144 * 4 + 8);
  }
}

TEST(Exported, KeepsToEveryGuard) {
  const Module module = load_from(bytes_of("fussy_2_13"));
  const auto call = [&](int64_t first, int64_t second, int64_t third) {
    const auto zeros = [](int64_t size) { return Tensor::zeros(DType::Float32, {size}); };
    return module
        .forward({Value::tuple({zeros(first), zeros(2)}), Value::dict({{"Middle", zeros(second)}}), zeros(third)})
        .to_tensor();
  };
  EXPECT_THAT(floats_in(call(9, 10, 3)), ElementsAre(1));  // 2.5 rounds to 2.
  EXPECT_THAT(error_from([&] { call(6, 8, 9); }).cause(), HasSubstr("0.25"));
  EXPECT_THAT(error_from([&] { call(7, 11, 9); }).cause(), HasSubstr("round("));
  EXPECT_THAT(error_from([&] { call(7, 8, 12); }).cause(), HasSubstr("& 4"));
  EXPECT_THAT(error_from([] { load_from(bytes_of("logarithmic_2_13")); }).cause(), HasSubstr("cannot evaluate"));
}

TEST(Exported, WritesIntoAnArgument) {
  for (const char* name : {"in_place_2_4", "in_place_2_13"}) {
    const Tensor x = floats({1, 2, 3});
    EXPECT_THAT(floats_in(load_from(bytes_of(name)).call("forward", {x}).to_tensor()), ElementsAre(11));
    EXPECT_THAT(floats_in(x), ElementsAre(1, 4, 6));
  }
}

TEST(Exported, HasAMethodForEachModel) {
  const Module module = load_from(bytes_of("several_2_13"));
  module.call("count", {floats({1, 2, 3})});
  EXPECT_EQ(module.call("embed", {Tensor::zeros(DType::Int64, {1})}).to_tensor().shape(), (Shape{1, 2}));
  EXPECT_THAT(floats_in(module.call("count", {floats({1, 1, 1})}).items()[0].to_tensor()), ElementsAre(6, 8, 10));
}

TEST(Exported, PlacesAnErrorAtItsLayerAndLine) {
  for (const char* name : {"lookup_2_4", "lookup_2_13"}) {
    const Tensor ids = tensor_of<int64_t>(DType::Int64, {2}, {0, 77});
    const Error error = error_from([&] { load_from(bytes_of(name)).call("forward", {ids}); });
    EXPECT_THAT(error.cause(), HasSubstr("77"));
    EXPECT_THAT(error.place(),
                AllOf(HasSubstr("layer text.0"), HasSubstr("models.py:"), HasSubstr("self.text(ids) + 1")));
  }
}

TEST(Exported, ExplainsAWrongInput) {
  const Module module = load_from(bytes_of("network_2_13"));
  const auto message = [&](const Shape& shape, DType dtype) {
    return std::string(error_from([&] { module.call("forward", {Tensor::zeros(dtype, shape)}); }).what());
  };
  EXPECT_THAT(message({2, 2, 4, 4}, DType::UInt8), HasSubstr("image must have the dtype float32, got uint8[2,2,4,4]"));
  EXPECT_THAT(message({2, 4, 4}, DType::Float32), AllOf(HasSubstr("4 dimensions"), HasSubstr("add a batch")));
  EXPECT_THAT(message({2, 4, 4, 2}, DType::Float32), HasSubstr("[N,H,W,C]"));
}

TEST(Exported, NamesAMissingOperator) {
  const Error error = error_from([] { load_from(bytes_of("foreign_2_13")); });
  EXPECT_EQ(error.code(), ErrorCode::Unsupported);
  EXPECT_THAT(error.what(), HasSubstr("acme::warp"));
}

TEST(Exported, RefusesWhatItCannotRunByName) {
  const auto message = [](const std::string& bytes) {
    return std::string(error_from([&] { load_from(bytes); }).what());
  };
  const std::string name = "network_2_13";
  EXPECT_THAT(message(edited(name, "model.json", R"("major": 8)", R"("major": 9)")), HasSubstr("schema version 9"));
  EXPECT_THAT(message(edited(name, "weights_config.json", R"("dtype": 7)", R"("dtype": 29)")), HasSubstr("float8"));
  EXPECT_THAT(message(edited(name, "byteorder", "little", "big")), HasSubstr("big-endian"));
  EXPECT_THAT(message(edited(name, "model.json", "{", std::string(100000, '['))), HasSubstr("nested more than"));
  Entries entries = unzipped(bytes_of(name));
  entry_ending_in(entries, "weight_0").clear();
  EXPECT_THAT(message(zipped(entries)), HasSubstr("fake or meta tensors"));
}

// Anything but a result or an Error fails the test, and so does an Error that blames Penlight.
bool loads_and_runs(const std::string& bytes, const std::vector<Value>& arguments) {
  try {
    load_from(bytes).call("forward", arguments);
    return true;
  } catch (const Error& error) {
    EXPECT_NE(error.code(), ErrorCode::Internal) << error.what();
    return false;
  }
}

TEST(Exported, SurvivesDamage) {
  const std::vector<Value> sized = {Tensor::zeros(DType::Float32, {3}), Tensor::zeros(DType::Float32, {4}),
                                    Tensor::zeros(DType::Float32, {6})};
  const std::vector<Value> one = {Tensor::zeros(DType::Float32, {3})};
  for (const std::string name : {"sizes_2_13", "branch_2_4", "branch_2_13", "stateful_2_1"}) {
    const std::vector<Value>& arguments = name.starts_with("sizes") ? sized : one;
    const std::string bytes = bytes_of(name);
    ASSERT_TRUE(loads_and_runs(bytes, arguments));
    EXPECT_FALSE(loads_and_runs(bytes.substr(0, bytes.size() / 2), arguments));
    Entries entries = unzipped(bytes);
    for (auto& [entry, content] : entries) {
      const std::string intact = content;
      for (size_t at = 0; at < intact.size(); at += intact.size() / 24 + 1) {
        // A changed digit leaves JSON well-formed, so that the damage gets further.
        const size_t digit = intact.find_first_of("0123456789", at);
        content[digit == std::string::npos ? at : digit] ^= 1;
        loads_and_runs(zipped(entries), arguments);
        content = intact;
      }
      content.resize(intact.size() / 2);
      loads_and_runs(zipped(entries), arguments);
      content = intact;
    }
  }
}

TEST(Json, KeepsIntegersExactAndReadsNonFiniteNumbers) {
  const auto json = impl::Json::parse(R"([9223372036854775807, -Infinity, "Infinity", NaN, "a \" NaN"])", "text");
  EXPECT_EQ(json.at(0).to_int(), std::numeric_limits<int64_t>::max());
  EXPECT_EQ(json.at(1).to_double(), -HUGE_VAL);
  EXPECT_EQ(json.at(2).to_double(), HUGE_VAL);
  EXPECT_TRUE(std::isnan(json.at(3).to_double()));
  EXPECT_EQ(json.at(4).to_text(), "a \" NaN");
}

TEST(Pytree, ReadsTheCompactForm) {
  const auto tree = impl::Pytree::parse("T2#3#1(T2#1#2($,L2#1#1($,$)),D1#1('gain':$))");
  const std::vector<impl::Type> leaves(4, {impl::Type::Kind::Tensor});
  std::vector<std::string> parameters;
  for (const impl::Argument& each : nested_parameters(tree, leaves))
    parameters.push_back(each.name + " " + to_string(each.type));
  EXPECT_THAT(parameters, ElementsAre("arg0 Tensor", "arg1 Tuple[Tensor, Tensor]", "gain Tensor"));
  EXPECT_THROW(impl::Pytree::parse("T1#1($"), Error);
}

TEST(Formula, FindsLinearFormsInBothNotations) {
  using impl::exported::Formula;
  for (const char* text : {"3*(s0 + 1) - 4", "Add(Mul(Integer(3), Symbol('s0', integer=True)), Integer(-1))"}) {
    const Formula::Linear form = Formula::parse(text).value().linear().value();
    EXPECT_EQ(std::tie(form.symbol, form.factor, form.offset), std::tuple("s0", 3, -1)) << text;
  }
  EXPECT_FALSE(Formula::parse("s0*s1").value().linear());
  EXPECT_FALSE(Formula::parse("math.log2(s0) > 1"));
  EXPECT_FALSE(Formula::parse(std::string(100000, '(')));
}

}  // namespace
}  // namespace penlight::test
