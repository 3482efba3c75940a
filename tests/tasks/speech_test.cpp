#include <cmath>
#include <numbers>

#include "fixtures.h"
#include "penlight/tasks/speech_recognizer.h"
#include "speech/log_mel.h"
#include "speech/loudness.h"
#include "speech/resampler.h"
#include "support/temporary_file.h"

namespace penlight::tasks {
namespace {

std::vector<float> tone(double hertz, int rate = 16000, int channels = 1) {
  std::vector<float> samples;
  for (int i = 0; i < rate; ++i)
    samples.insert(samples.end(), channels,
                   static_cast<float>(0.3 * std::sin(2 * std::numbers::pi * hertz * i / rate)));
  return samples;
}

TEST(Speech, HasTheFeaturesOfTransformers) {
  std::vector<float> sweep(12345);
  for (size_t i = 0; i < sweep.size(); ++i)
    sweep[i] = static_cast<float>(0.3 * std::sin(std::pow(100.0 * static_cast<double>(i) / 12344, 2)));
  const Tensor features = LogMel(16, 100)(sweep);
  EXPECT_THAT(std::vector(features.data<float>().begin(), features.data<float>().end()),
              Pointwise(FloatNear(2e-4F), expected_in("speech")["features_of_sweep"].get<std::vector<float>>()));
}

TEST(Speech, IsResampledWithoutAShiftOrAnAlias) {
  const auto middle_of = [](const std::vector<float>& given, int rate) {
    std::vector<float> samples;
    Resampler(Sound::borrow(given, rate, 2), 16000).fill(samples, SIZE_MAX);
    EXPECT_EQ(samples.size(), 16000);
    return std::vector(samples.begin() + 8000, samples.begin() + 8100);
  };
  const std::vector<float> expected = middle_of(tone(1000, 16000, 2), 16000);
  for (const int rate : {8000, 22050, 44100, 48001})
    EXPECT_THAT(middle_of(tone(1000, rate, 2), rate), Pointwise(FloatNear(1e-3F), expected)) << rate;
  EXPECT_THAT(middle_of(tone(10000, 44100, 2), 44100), testing::Each(FloatNear(0, 1e-3F)));
}

TEST(Speech, IsCutInAPause) {
  std::vector<float> samples = tone(300);
  EXPECT_EQ(nearest_pause(samples, 10000), 10000);
  EXPECT_TRUE(is_steady(samples));
  std::fill(samples.begin() + 4000, samples.begin() + 8000, 0.2F);
  EXPECT_NEAR(nearest_pause(samples, 10000), 6000, 400);
  EXPECT_FALSE(is_steady(samples));
}

// It hears a second at a time, and names its tone. See fixtures/tasks/trained_models.py.
class Whispers : public testing::Test {
 protected:
  const SpeechRecognizer model = SpeechRecognizer::load(kTasks + "speech");
};

TEST_F(Whispers, DetectTheLanguageAndTranslate) {
  const std::vector<float> high = tone(2000, 44100, 2);
  const Transcript transcript = model.transcribe(Sound::borrow(high, 44100, 2));
  EXPECT_EQ(transcript.text, "höher 🎵");
  EXPECT_EQ(transcript.language, "de");
  EXPECT_EQ(model.transcribe(Sound::borrow(high, 44100, 2), {.language = "de", .translate = true}).text, "higher");
  EXPECT_THAT(refusal([&] { model.transcribe(Sound::borrow(high, 44100), {.language = "xx"}); }), HasSubstr("xx"));
}

TEST_F(Whispers, GoThroughALongSoundAndSkipItsSilence) {
  const std::vector<float> low = tone(300);
  std::vector<float> samples(size_t{4} * 16000);
  for (const ptrdiff_t second : {0, 2, 3}) std::ranges::copy(low, samples.begin() + second * 16000);
  std::vector<double> times;
  const auto on_segment = [&](const Segment& segment) { times.insert(times.end(), {segment.start, segment.end}); };
  EXPECT_EQ(model.transcribe(Sound::borrow(samples, 16000), {.on_segment = on_segment}).text, "low low low");
  EXPECT_THAT(times, ElementsAre(0, 1, 2, 3, 3, 4));
  EXPECT_EQ(model.transcribe(Sound::borrow({}, 16000)).text, "");

  const Cancellation cancellation;
  const auto cancel = [&](const Segment& /*segment*/) { cancellation.cancel(); };
  const Transcript part =
      model.transcribe(Sound::borrow(samples, 16000), {.cancellation = cancellation, .on_segment = cancel});
  EXPECT_TRUE(part.is_cancelled);
  EXPECT_EQ(part.text, "low");
}

TEST_F(Whispers, NameWhatIsWrong) {
  const std::string wav = test::read_file(kTasks + "speech/tone.wav");
  const auto refusal_of = [&](const std::string& bytes) {
    return refusal([&] { model.transcribe(Sound::open_wav(test::TemporaryFile(bytes).path())); });
  };
  EXPECT_THAT(refusal_of(wav.substr(0, wav.size() - 8)), HasSubstr("truncated"));
  EXPECT_THAT(refusal_of("ID3" + wav), HasSubstr("not a WAV"));
  const std::vector<float> broken(100, NAN);
  EXPECT_THAT(refusal([&] { model.transcribe(Sound::borrow(broken, 16000)); }), HasSubstr("must be numbers"));
  EXPECT_THAT(refusal([&] { model.transcribe(Sound::borrow(broken, 0)); }), HasSubstr("rate"));
  EXPECT_THAT(refusal([] { SpeechRecognizer::load(kTasks + "chat"); }), HasSubstr("no speech model"));
  EXPECT_THAT(
      refusal([] { SpeechRecognizer::load(kTasks + "speech", {.tokenizer = kTasks + "tokenizers/bpe.model"}); }),
      HasSubstr("tokenizer"));
}

}  // namespace
}  // namespace penlight::tasks
