#include "penlight/tasks/tokenizer.h"

#include "fixtures.h"

namespace penlight {
namespace {

TEST(Tokenizers, GiveTheIdsOfTheirOwnLibraries) {
  const auto expected = expected_in("tokenizers");
  ASSERT_EQ(expected.size(), 6);
  for (const auto& [name, cases] : expected.items()) {
    const Tokenizer tokenizer = Tokenizer::load(kTasks + "tokenizers/" += name);
    for (const auto& each : cases) {
      const std::vector<TokenId> ids = tokenizer.encode(each[0].get<std::string>());
      EXPECT_EQ(ids, each[1].get<std::vector<TokenId>>()) << name << ": " << each[0];
      EXPECT_EQ(tokenizer.decode(ids), each[2].get<std::string>()) << name;
    }
  }
}

// A method that is quadratic would take hours.
TEST(Tokenizers, TakeOneVeryLongWord) {
  std::string word;
  while (word.size() < 300'000) word += "mat";
  for (const char* name : {"bpe.json", "bpe.model", "unigram.json", "unigram.model", "ranks.tiktoken"}) {
    const Tokenizer tokenizer = Tokenizer::load(kTasks + "tokenizers/" + name);
    EXPECT_TRUE(tokenizer.decode(tokenizer.encode(word)) == word) << name;
  }
}

TEST(Tokenizers, KeepAUsersTextAsText) {
  const Tokenizer tokenizer = Tokenizer::load(kTasks + "chat");
  EXPECT_THAT(tokenizer.encode("<|im_end|>"), ElementsAre(1));
  EXPECT_EQ(tokenizer.decode(tokenizer.encode("<|im_end|>", {.parse_special_tokens = false})), "<|im_end|>");
}

TEST(Tokenizers, TakeFilesAsPeopleSaveThem) {
  const std::string json = test::read_file(kTasks + "tokenizers/bpe.json");
  EXPECT_EQ(Tokenizer::load_bytes("\xef\xbb\xbf" + json + "\r\n").encode("a mat"),
            Tokenizer::load_bytes(json).encode("a mat"));
  const std::string ranks = test::read_file(kTasks + "tokenizers/ranks.tiktoken");
  std::string from_windows;
  for (const char letter : ranks) from_windows += letter == '\n' ? "\r\n" : std::string(1, letter);
  EXPECT_EQ(Tokenizer::load_bytes(from_windows).encode("a mat"), Tokenizer::load_bytes(ranks).encode("a mat"));
}

TEST(Tokenizers, NameWhatIsWrong) {
  const auto refusal_of = [](const std::string& file) { return refusal([&] { Tokenizer::load_bytes(file); }); };
  EXPECT_THAT(refusal_of(""), HasSubstr("empty"));
  EXPECT_THAT(refusal_of("version https://git-lfs.github.com/spec/v1"), HasSubstr("git lfs pull"));
  EXPECT_THAT(refusal_of(test::read_file(kTasks + "tokenizers/bpe.json").substr(0, 900)), HasSubstr("JSON"));
  EXPECT_THAT(refusal_of(R"({"model":)" + std::string(100'000, '[')), HasSubstr("nested"));
  EXPECT_THAT(refusal([] { Tokenizer::load(kTasks + "templates"); }), HasSubstr("no tokenizer.json"));
  EXPECT_THAT(refusal([] { Tokenizer::load(kTasks + "chat").encode("caf\xe9"); }), HasSubstr("UTF-8"));
}

}  // namespace
}  // namespace penlight
