#include "fixtures.h"
#include "generation/sampler.h"
#include "schema/recognizer.h"

namespace penlight::tasks {
namespace {

// How often each token comes, where the model gives them 0.1, 0.4, 0.3 and 0.2.
std::vector<float> shares(const Sampling& sampling, TokenId seen = 0) {
  constexpr int kDraws = 4000;
  Sampler sampler(sampling, 1);
  sampler.note(seen);
  std::vector<float> found(4);
  for (int i = 0; i < kDraws; ++i) {
    std::vector<float> logits = {std::log(0.1F), std::log(0.4F), std::log(0.3F), std::log(0.2F)};
    found.at(sampler.choose(logits, {})) += 1.0F / kDraws;
  }
  return found;
}

TEST(Sampling, FollowsItsSettings) {
  const auto about = [](const std::vector<float>& expected) { return Pointwise(FloatNear(0.025F), expected); };
  EXPECT_THAT(shares({}), about({0, 1, 0, 0}));
  EXPECT_THAT(shares({.temperature = 1}), about({0.1, 0.4, 0.3, 0.2}));
  EXPECT_THAT(shares({.temperature = 0.5}), about({0.033, 0.533, 0.3, 0.133}));
  EXPECT_THAT(shares({.temperature = 1, .top_k = 2}), about({0, 0.571, 0.429, 0}));
  EXPECT_THAT(shares({.temperature = 1, .top_p = 0.75}), about({0, 0.444, 0.333, 0.222}));
  EXPECT_THAT(shares({.temperature = 1, .min_p = 0.6}), about({0, 0.571, 0.429, 0}));
  EXPECT_THAT(shares({.repetition_penalty = 1.5}, 1), about({0, 0, 1, 0}));
}

bool fits(const std::string& schema, const std::string& text) {
  const Grammar grammar(schema);
  Recognizer recognizer(grammar);
  if (!recognizer.accepts(text)) return false;
  recognizer.add(text);
  return recognizer.may_end();
}

TEST(Schemas, LetThroughWhatFits) {
  struct Case {
    std::string schema;
    std::vector<std::string> good;
    std::vector<std::string> bad;
  };
  const std::vector<Case> cases = {
      {"{}", {"null", R"({"a": [-1.5, "\u00e9\n"]})"}, {"01", "[1,]", "{a: 1}", "\"\n\"", "\"\xff\""}},
      {R"({"type": "integer", "minimum": -5, "exclusiveMaximum": 20})", {"-5", "19"}, {"20", "-6", "1.5"}},
      {R"({"type": "string", "maxLength": 2})", {R"("é🌍")"}, {R"("abc")"}},
      {R"({"type": "string", "pattern": "^[a-c]+$"})", {R"("abc")"}, {R"("abd")", R"("")"}},
      {R"({"enum": ["a", 1, null]})", {R"("a")", "1", "null"}, {"2", R"("b")"}},
      {R"({"properties": {"a": {"type": "boolean"}, "b": {"const": 1}}, "required": ["b"]})",
       {R"({"b":1})", R"({"a": true, "b": 1})"},
       {R"({"a": true})", R"({"b": 1, "c": 1})"}},
      {R"({"$ref": "#/$defs/a/anyOf/1", "$defs": {"a": {"anyOf": [{"const": 1}, {"const": 2}]}}})", {"2"}, {"1"}},
      {R"({"type": "array", "maxItems": 2, "items": {"$ref": "#"}})", {"[[], [[]]]"}, {"[[], [], []]", "[1]"}},
  };
  for (const Case& each : cases) {
    for (const std::string& text : each.good) EXPECT_TRUE(fits(each.schema, text)) << each.schema << " " << text;
    for (const std::string& text : each.bad) EXPECT_FALSE(fits(each.schema, text)) << each.schema << " " << text;
  }
  EXPECT_THAT(refusal([] { fits(R"({"not": {}})", ""); }), HasSubstr("keyword not is not supported"));
}

}  // namespace
}  // namespace penlight::tasks
