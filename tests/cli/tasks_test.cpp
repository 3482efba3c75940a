#include <sndfile.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "program.h"

namespace penlight::cli {
namespace {

using testing::HasSubstr;

const std::string kModels = "fixtures/tasks/";

class Tasks : public ProgramTest {
 protected:
  nlohmann::json json_from(Words words) const {
    words.emplace_back("--json");
    return nlohmann::json::parse(output(words));
  }

  std::string two_low_seconds(const std::string& name, int format) const {
    SF_INFO info{0, 22050, 2, format | SF_FORMAT_PCM_16, 0, 0};
    SNDFILE* file = sf_open(scratch.path(name).c_str(), SFM_WRITE, &info);
    std::vector<double> samples;
    for (int i = 0; i < 2 * info.samplerate; ++i)
      samples.insert(samples.end(), 2, 0.3 * std::sin(2 * M_PI * 300 * i / info.samplerate));
    sf_write_double(file, samples.data(), std::ssize(samples));
    sf_close(file);
    return scratch.path(name);
  }
};

TEST_F(Tasks, GeneratesAndTokenizes) {
  EXPECT_EQ(output({"generate", kModels + "chat", "--chat", "--prompt", "Привет 👋", "--quantize=int8"}),
            "你好 🌍, Ελένη!\n");
  const auto answer =
      json_from({"generate", kModels + "chat/model.pt2", "--chat", "--prompt", "Hi", "--temperature=0"});
  EXPECT_EQ(answer["text"], "Hello! How are you?");
  EXPECT_EQ(answer["ids"], json_from({"tokenize", kModels + "chat/tokenizer.json", "--text", answer["text"]})["ids"]);
  EXPECT_EQ(answer["prompt_ids"][0], 0);
  for (const char* figure : {"prefill_tokens_per_second", "decode_tokens_per_second", "peak_rss_mb"})
    EXPECT_GT(answer[figure], 0);
  EXPECT_THAT(complaint({"generate", kModels + "chat", "--prompt", std::string(99, '?'), "--context=16"}),
              HasSubstr("context is full"));
  EXPECT_THAT(complaint({"generate", kModels + "forms/portable.pte", "--prompt=a"}), HasSubstr("no tokenizer.json"));
}

TEST_F(Tasks, ChatsWithAHistory) {
  const std::string typed = scratch.write("typed", "Hi\r\nFine\n\n/new\nCity");
  const Outcome outcome =
      penlight({"chat", kModels + "chat"}, [&] { dup2(open(typed.c_str(), O_RDONLY), STDIN_FILENO); });
  EXPECT_EQ(outcome.out, "Hello! How are you?\nGood to hear.\n{\"name\": \"Oslo\", \"size\": 7}\n") << outcome.err;
}

TEST_F(Tasks, Transcribes) {
  const std::string model = kModels + "speech";
  const std::string flac = two_low_seconds("low.flac", SF_FORMAT_FLAC);
  const auto transcript = json_from({"transcribe", model, flac, "--language=en"});
  EXPECT_EQ(transcript["text"], "low low");
  EXPECT_EQ(transcript["segments"][1]["end"], 2);
  const std::string wav = two_low_seconds("low.wav", SF_FORMAT_WAV);
  EXPECT_EQ(output({"transcribe", model, wav, "--srt", "--translate"}),
            "1\n00:00:00,000 --> 00:00:01,000\ndeep\n\n2\n00:00:01,000 --> 00:00:02,000\ndeep\n\n");
  for (const std::string& whole : {read_file(flac), read_file(wav)})
    EXPECT_THAT(complaint({"transcribe", model, scratch.write("cut", whole.substr(0, whole.size() / 2))}),
                testing::ContainsRegex("truncated|damaged"));
  EXPECT_THAT(complaint({"transcribe", model, model + "/tokenizer.json"}), HasSubstr("tokenizer.json: "));
}

TEST_F(Tasks, Embeds) {
  const auto expected = nlohmann::json::parse(read_file(kModels + "embedding/expected.json"));
  const auto vectors =
      json_from({"embed", kModels + "embedding", expected["texts"][0], expected["texts"][2]})["embeddings"];
  EXPECT_THAT(vectors[1].get<std::vector<float>>(),
              testing::Pointwise(testing::FloatNear(2e-5F), expected["vectors"][2].get<std::vector<float>>()));
}

}  // namespace
}  // namespace penlight::cli
