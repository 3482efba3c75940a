#pragma once

#include <span>

#include "models/model_source.h"
#include "tokenizer/vocabulary.h"

namespace penlight::tasks {

/// The tokens that steer Whisper, and its rules for which may come next. A model with another vocabulary has only a
/// start and an end.
class WhisperTokens {
 public:
  static constexpr double kTimestampSeconds = 0.02;

  WhisperTokens(const ModelSource& source, const Tokenizer& tokenizer);

  bool has_timestamps() const { return no_timestamps_ != kNoToken; }
  bool is_timestamp(TokenId id) const { return has_timestamps() && id > no_timestamps_; }
  bool is_text(TokenId id) const { return !has_timestamps() || id < end; }
  /// In steps of kTimestampSeconds.
  int64_t time_of(TokenId timestamp) const { return timestamp - no_timestamps_ - 1; }

  /// The code that is meant, such as "en" for "en-GB". It throws if the model does not know it.
  std::string known_language(std::string_view given, bool translates) const;
  /// From the logits after the start token.
  std::string likeliest_language(std::span<const float> logits) const;
  /// What follows the start token.
  std::vector<TokenId> task(const std::string& language, bool translates, bool with_timestamps) const;

  /// Rules out what may not follow the tokens so far.
  void constrain(std::span<float> logits, std::span<const TokenId> written, bool with_timestamps) const;

  TokenId start;
  TokenId end;
  TokenId no_speech = kNoToken;

 private:
  void constrain_timestamps(std::span<float> logits, std::span<const TokenId> written) const;

  TokenId no_timestamps_;
  TokenId translate_;
  TokenId transcribe_;
  /// Their tokens follow the start token in this order. There are none if the model knows only English.
  std::vector<std::string> languages_;
  std::vector<TokenId> suppressed_;
  std::vector<TokenId> suppressed_at_first_;
  int64_t latest_first_time_;
};

/// The logarithm of the sum of their exponentials.
double log_sum_exp(std::span<const float> logits);

}  // namespace penlight::tasks
