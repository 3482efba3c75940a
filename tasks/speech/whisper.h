#pragma once

#include <optional>

#include "models/model_source.h"
#include "speech/log_mel.h"

namespace penlight::tasks {

/// One session of an exported Whisper: `encoder(features)`, and `text_decoder(token, what that gave, position)`.
class Whisper {
 public:
  explicit Whisper(const Module& module);

  /// Starts a window of sound.
  void listen(std::span<const float> samples, const std::optional<Cancellation>& cancellation);
  /// The logits that follow one more token.
  Tensor step(TokenId token, const std::optional<Cancellation>& cancellation);
  /// Runs one step without sound, and returns the size of the vocabulary, if the file tells enough for that.
  std::optional<int64_t> probe_vocabulary();

  int64_t window_samples() const { return log_mel_.window_samples(); }
  int64_t room() const { return context_length_ - position_; }

 private:
  Module module_;
  std::vector<ParameterInfo> decoder_;
  DType features_dtype_;
  LogMel log_mel_;
  int64_t context_length_;
  Value heard_;
  int64_t position_ = 0;
};

}  // namespace penlight::tasks
