#include "penlight/tasks/speech_recognizer.h"

#include <algorithm>
#include <cmath>

#include "speech/loudness.h"
#include "speech/resampler.h"
#include "speech/whisper.h"
#include "speech/whisper_tokens.h"
#include "support/failure.h"
#include "support/turnstile.h"
#include "tokenizer/pipeline.h"

namespace penlight {
namespace {

using tasks::LogMel;
using tasks::WhisperTokens;

constexpr auto kTimestampSamples = static_cast<int64_t>(WhisperTokens::kTimestampSeconds * LogMel::kSampleRate);

// Goes through a sound window by window. The next one starts where the last whole phrase ended.
class Transcriber {
 public:
  Transcriber(tasks::Whisper& whisper, const Tokenizer& tokenizer, const WhisperTokens& tokens,
              const TranscriptionOptions& options)
      : whisper_(whisper),
        tokenizer_(tokenizer),
        tokens_(tokens),
        options_(options),
        language_(tokens.known_language(options.language, options.translate)) {
    tasks::require(options.max_tokens.value_or(1) > 0, "the most tokens must be at least 1");
  }

  Transcript run(const Sound& sound) {
    try {
      transcribe(tasks::Resampler(sound, LogMel::kSampleRate));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Cancelled || !is_cancelled()) throw;
      result_.is_cancelled = true;
    }
    result_.text.erase(0, result_.text.find_first_not_of(' '));
    if (!result_.segments.empty()) result_.language = language_;
    return std::move(result_);
  }

 private:
  bool is_cancelled() const { return options_.cancellation && options_.cancellation->is_cancelled(); }
  double seconds_at(int64_t offset) const { return static_cast<double>(start_ + offset) / LogMel::kSampleRate; }

  void transcribe(tasks::Resampler resampler) {
    const auto window = static_cast<size_t>(whisper_.window_samples());
    std::vector<float> samples;
    resampler.fill(samples, window + 1);
    with_timestamps_ = tokens_.has_timestamps() && (options_.timestamps || samples.size() > window);
    while (!samples.empty()) {
      if (is_cancelled()) throw Error(ErrorCode::Cancelled, "cancelled");
      const std::span<const float> heard = std::span(samples).first(std::min(samples.size(), window));
      // Whisper makes words up for silence, and its times can be a short word late.
      const int64_t length = std::ssize(heard);
      const int64_t done =
          tasks::is_silent(heard) ? length : tasks::nearest_pause(heard, add_segments(decode(heard), length));
      samples.erase(samples.begin(), samples.begin() + static_cast<ptrdiff_t>(done));
      start_ += done;
      if (options_.on_progress) options_.on_progress(seconds_at(0));
      resampler.fill(samples, window);
    }
  }

  // Gives no tokens if the model takes the window for noise.
  std::vector<TokenId> decode(std::span<const float> samples) {
    whisper_.listen(samples, options_.cancellation);
    Tensor logits = whisper_.step(tokens_.start, options_.cancellation);
    const std::span<const float> first = logits.data<float>();
    tasks::require_valid(std::ssize(first) > tokens_.no_speech + 2, "the model's logits lack some of Whisper's tokens");
    const double no_speech =
        tokens_.no_speech == tasks::kNoToken ? 0 : std::exp(first[tokens_.no_speech] - tasks::log_sum_exp(first));
    // The model's doubt is not enough, since it has as much for a synthetic voice as for the hiss of a room.
    if (tasks::is_steady(samples) ? no_speech > 0.1 : no_speech > 0.6 && tasks::is_faint(samples)) return {};
    const std::string language = language_.empty() ? tokens_.likeliest_language(first) : language_;
    for (const TokenId id : tokens_.task(language, options_.translate, with_timestamps_))
      logits = whisper_.step(id, options_.cancellation);

    std::vector<TokenId> written;
    while (true) {
      const std::span<float> scores = logits.mutable_data<float>();
      tokens_.constrain(scores, written, with_timestamps_);
      const auto best = std::ranges::max_element(scores);
      tasks::require_valid(std::isfinite(*best), "the model's logits are not finite numbers");
      if (best - scores.begin() == tokens_.end) break;
      written.push_back(static_cast<TokenId>(best - scores.begin()));
      if (whisper_.room() <= 1 || std::ssize(written) == options_.max_tokens) break;
      logits = whisper_.step(written.back(), options_.cancellation);
    }
    language_ = language;
    return written;
  }

  // Returns the samples that are done with.
  int64_t add_segments(std::span<const TokenId> written, int64_t length) {
    const auto is_time = [&](size_t i) { return i < written.size() && tokens_.is_timestamp(written[i]); };
    const auto time_at = [&](size_t i, int64_t otherwise) {
      return is_time(i) ? std::min(tokens_.time_of(written[i]) * kTimestampSamples, length) : otherwise;
    };
    size_t first = 0;
    for (size_t i = 1; i < written.size(); ++i) {
      if (!is_time(i - 1) || !is_time(i)) continue;
      add_segment(written.subspan(first, i - first), time_at(first, 0), time_at(i - 1, length));
      first = i;
    }
    // A phrase that has no end was cut by the window's.
    const bool is_whole = written.size() - first > 1 && is_time(written.size() - 1);
    if (first > 0 && !is_whole && time_at(first - 1, 0) > 0) return time_at(first - 1, 0);
    add_segment(written.subspan(first), time_at(first, 0), is_whole ? time_at(written.size() - 1, length) : length);
    return length;
  }

  void add_segment(std::span<const TokenId> written, int64_t start, int64_t end) {
    std::vector<TokenId> words;
    std::ranges::copy_if(written, std::back_inserter(words), [&](TokenId id) { return tokens_.is_text(id); });
    Segment segment{seconds_at(start), seconds_at(end), tokenizer_.decode(words)};
    if (segment.text.find_first_not_of(' ') == std::string::npos) return;
    if (!result_.segments.empty()) segment.start = std::max(segment.start, result_.segments.back().end);
    segment.end = std::max(segment.end, segment.start);
    result_.text += segment.text;
    result_.segments.push_back(std::move(segment));
    if (options_.on_segment) options_.on_segment(result_.segments.back());
  }

  tasks::Whisper& whisper_;
  const Tokenizer& tokenizer_;
  const WhisperTokens& tokens_;
  const TranscriptionOptions& options_;
  std::string language_;
  bool with_timestamps_ = false;
  int64_t start_ = 0;  // Of the window, in samples.
  Transcript result_;
};

}  // namespace

struct SpeechRecognizer::State {
  explicit State(tasks::ModelSource&& source)
      : whisper(tasks::guarded(source.name, [&] { return tasks::Whisper(source.module); })),
        tokenizer(fitting_tokenizer(source)),
        tokens(source, tokenizer) {}

  Tokenizer fitting_tokenizer(tasks::ModelSource& source) {
    const std::optional<int64_t> vocabulary = tasks::guarded(source.name, [&] { return whisper.probe_vocabulary(); });
    Tokenizer taken = source.take_tokenizer();
    if (vocabulary) tasks::require_fitting_tokenizer(taken, *vocabulary);
    // The nearest tokenizers of other models are GPT-2's and its like.
    tasks::require(vocabulary.value_or(0) < kLeastWhisperVocabulary || taken.token_id("<|notimestamps|>"),
                   "the tokenizer is another model's: it lacks Whisper's tokens");
    return taken;
  }

  static constexpr int64_t kLeastWhisperVocabulary = 51864;

  tasks::Whisper whisper;
  Tokenizer tokenizer;
  WhisperTokens tokens;
  tasks::Turnstile turnstile;
};

SpeechRecognizer SpeechRecognizer::load(const std::string& path, const TaskOptions& options) {
  return tasks::guarded({},
                        [&] { return SpeechRecognizer(std::make_shared<State>(tasks::ModelSource(path, options))); });
}

SpeechRecognizer SpeechRecognizer::from(const Module& module, ModelFiles files) {
  return tasks::guarded({}, [&] {
    return SpeechRecognizer(std::make_shared<State>(tasks::ModelSource(module.new_session(), std::move(files))));
  });
}

Transcript SpeechRecognizer::transcribe(const Sound& sound, const TranscriptionOptions& options) const {
  const std::lock_guard lock(state_->turnstile);
  return tasks::guarded(
      {}, [&] { return Transcriber(state_->whisper, state_->tokenizer, state_->tokens, options).run(sound); });
}

}  // namespace penlight
