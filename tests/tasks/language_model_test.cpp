#include "penlight/tasks/language_model.h"

#include <thread>

#include "fixtures.h"

namespace penlight {
namespace {

using Stop = Generation::Stop;

const std::string kCounted = "one two three four five six seven eight nine ten";

// See fixtures/tasks/trained_models.py for what it has learnt.
class Chat : public testing::Test {
 protected:
  Generation ask(const std::string& question, const GenerationOptions& options = {}) const {
    return model.chat({{"user", question}}, options);
  }

  const LanguageModel model = LanguageModel::load(kTasks + "chat");
};

TEST_F(Chat, StreamsWholeCharacters) {
  std::string streamed;
  const auto on_text = [&](std::string_view text) {
    EXPECT_NO_THROW(model.tokenizer().encode(text));
    streamed += text;
  };
  const Generation answer = ask("Привет 👋", {.on_text = on_text});
  EXPECT_EQ(answer.text, "你好 🌍, Ελένη!");
  EXPECT_EQ(streamed, answer.text);
  EXPECT_EQ(answer.stop_token, 1);
}

TEST_F(Chat, ReusesItsCacheAcrossTurnsAndRewindsIt) {
  const Generation first = ask("Hi");
  const Generation second = model.chat({{"user", "Hi"}, {"assistant", first.text}, {"user", "Fine"}});
  EXPECT_EQ(second.text, "Good to hear.");
  EXPECT_EQ(second.reused_tokens, first.prompt_ids.size() + first.ids.size());
  EXPECT_EQ(ask("Count").text, kCounted);
}

TEST_F(Chat, GivesTheSameWhateverTheChunks) {
  std::vector<TokenId> prompt(300);
  for (size_t i = 0; i < prompt.size(); ++i) prompt[i] = static_cast<TokenId>(2 + i * 7 % 280);
  const GenerationOptions options{.max_tokens = 8, .stop_tokens = std::vector<TokenId>()};
  const Generation whole = model.new_session().generate(prompt, options);
  for (const size_t length : {1, 2, 3, 77, 299}) model.generate(std::span(prompt).first(length), {.max_tokens = 1});
  EXPECT_EQ(model.generate(prompt, options).ids, whole.ids);
}

TEST_F(Chat, StopsWhereItIsTold) {
  std::string streamed;
  const auto on_text = [&](std::string_view text) { streamed += text; };
  EXPECT_EQ(ask("Count", {.stop_strings = {"two four", "ee fo"}, .on_text = on_text}).text, "one two thr");
  EXPECT_EQ(streamed, "one two thr");
  const Generation cut = ask("Count", {.max_tokens = 3});
  EXPECT_EQ(cut.ids.size(), 3);
  EXPECT_EQ(cut.stop, Stop::MaxTokens);

  const Cancellation cancellation;
  const auto cancel = [&](std::string_view /*text*/) { std::thread([&] { cancellation.cancel(); }).join(); };
  const Generation stopped = ask("Count", {.cancellation = cancellation, .on_text = cancel});
  EXPECT_EQ(stopped.stop, Stop::Cancelled);
  EXPECT_EQ(stopped.ids.size(), 1);
  EXPECT_EQ(ask("Count").text, kCounted);
}

TEST_F(Chat, RepeatsItselfWithASeed) {
  const auto ids = [&](uint64_t seed) { return ask("?", {.max_tokens = 12, .temperature = 5, .seed = seed}).ids; };
  EXPECT_EQ(ids(1), ids(1));
  EXPECT_NE(ids(1), ids(2));
}

TEST_F(Chat, KeepsToASchema) {
  EXPECT_EQ(ask("City", {.json_schema = "{}"}).text, R"({"name": "Oslo", "size": 7})");
  const char* schema = R"({"properties": {"name": {"type": "string", "maxLength": 3}, "size": {"type": "integer",
      "minimum": 10, "maximum": 99}}, "required": ["name", "size"]})";
  for (uint64_t seed = 0; seed < 5; ++seed) {
    const auto answer =
        nlohmann::json::parse(ask("City", {.temperature = 3, .seed = seed, .json_schema = schema}).text);
    EXPECT_TRUE(answer["name"].is_string() && answer["size"] >= 10 && answer["size"] <= 99) << answer;
  }
}

TEST_F(Chat, AnswersInSeveralSessionsAtOnce) {
  std::string other;
  std::thread thread([&] { other = model.new_session().chat({{"user", "Count"}}).text; });
  EXPECT_EQ(ask("Hi").text, "Hello! How are you?");
  thread.join();
  EXPECT_EQ(other, kCounted);
  const auto reenter = [&](std::string_view /*text*/) { ask("Hi"); };
  EXPECT_THAT(refusal([&] { ask("Hi", {.on_text = reenter}); }), HasSubstr("callback"));
}

TEST(LanguageModels, SayWhenTheContextIsFullOrDropTurns) {
  const LanguageModel model = LanguageModel::load(kTasks + "chat", {.context_length = 40});
  EXPECT_EQ(model.chat({{"user", "Count"}}).stop, Stop::ContextFull);
  const std::vector<Message> messages = {{"user", "Count"}, {"assistant", kCounted}, {"user", "Hi"}};
  EXPECT_THAT(refusal([&] { model.chat(messages); }), HasSubstr("the context is full"));
  const Generation answer = model.chat(messages, {.drop_oldest_turns = true});
  EXPECT_EQ(answer.text, "Hello! How are you?");
  EXPECT_EQ(answer.dropped_messages, 2);
}

TEST(LanguageModels, QuantizeAtLoad) {
  for (const Quantize quantize : {Quantize::Int8, Quantize::Int4}) {
    const LanguageModel model = LanguageModel::load(kTasks + "chat", {.load = {.quantize = quantize}});
    EXPECT_EQ(model.chat({{"user", "Count"}}).text, kCounted);
  }
}

TEST(LanguageModels, DriveExecuTorchsFiles) {
  for (const std::string form : {"portable", "xnnpack", "vulkan"}) {
    const std::string path = kTasks + "forms/" += form + ".pte";
    const LanguageModel model = LanguageModel::load(path, {.tokenizer = kTasks + "chat/tokenizer.json"});
    EXPECT_EQ(model.context_length(), 24);
    EXPECT_THAT(model.stop_tokens(), testing::IsSupersetOf({1, 7}));
    const Generation answer = model.generate(std::vector<TokenId>(17, 30), {.stop_tokens = std::vector<TokenId>()});
    EXPECT_EQ(answer.stop, Stop::ContextFull);
    EXPECT_EQ(answer.ids.size(), 8);
  }
}

TEST(LanguageModels, NameWhatIsWrong) {
  const auto refusal_of = [](const std::string& path, const std::string& tokenizer) {
    return refusal([&] { LanguageModel::load(kTasks + path, {.tokenizer = tokenizer}); });
  };
  EXPECT_THAT(refusal_of("forms/portable.pte", ""), HasSubstr("no tokenizer.json"));
  EXPECT_THAT(refusal_of("chat", kTasks + "tokenizers/bpe.model"), HasSubstr("another model's"));
  EXPECT_THAT(refusal_of("speech", ""), HasSubstr("no decoder"));
  EXPECT_THAT(refusal_of("embedding", ""), HasSubstr("no decoder"));
  EXPECT_THAT(refusal_of("forms", ""), HasSubstr("more than one model"));
  ModelFiles files = files_in("chat");
  files.erase("chat_template.jinja");
  const LanguageModel plain = LanguageModel::from(Module::load(kTasks + "chat/model.pt2"), files);
  EXPECT_THAT(refusal([&] { plain.chat({{"user", "Hi"}}); }), HasSubstr("chat template"));
  EXPECT_THAT(refusal([&] { plain.generate("a", {.temperature = -1}); }), HasSubstr("temperature"));
}

}  // namespace
}  // namespace penlight
