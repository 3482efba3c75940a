#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "penlight/tasks/model_files.h"
#include "penlight/tasks/sound.h"
#include "penlight/tasks/tokenizer.h"

//   auto whisper = penlight::SpeechRecognizer::load("whisper-tiny");
//   std::cout << whisper.transcribe(penlight::Sound::open_wav("talk.wav")).text;

namespace penlight {

// Later releases may add members at the end of the structs below, so set and read them by name.

struct Segment {
  /// In seconds.
  double start = 0;
  double end = 0;
  /// With the space before it, if the language has one, so that segments can simply be joined.
  std::string text;
};

struct TranscriptionOptions {
  /// A code such as "en" or "de". By default it is detected at the first sound.
  std::string language = {};
  /// Into English.
  bool translate = false;
  /// Cuts a clip into timed phrases. One that is longer than the model's window of 30 seconds always is.
  bool timestamps = false;
  /// The most tokens for one window. By default that is what the model has room for.
  std::optional<std::int64_t> max_tokens = {};

  /// Ends the call from another thread. The segments so far are returned.
  std::optional<Cancellation> cancellation = {};
  /// Gets each segment once it is certain. What it throws ends the call, here and below.
  std::function<void(const Segment& segment)> on_segment = {};
  /// Gets the seconds of sound that are done, after each window.
  std::function<void(double seconds)> on_progress = {};
};

struct Transcript {
  std::string text;
  std::vector<Segment> segments;
  /// Empty if there was only silence, or if the model has no tokens for languages.
  std::string language;
  bool is_cancelled = false;
};

/// Whisper, with all that goes before and after it. Copies are handles to the same model, and their calls take turns.
/// Every failure is a `penlight::Error`, after which it is still usable.
class PENLIGHT_API SpeechRecognizer {
 public:
  /// `path` is a `.pt2` or a `.pte`, or a folder that has one.
  static SpeechRecognizer load(const std::string& path, const TaskOptions& options = {});
  /// From a model that has been loaded, of which it takes a session of its own.
  static SpeechRecognizer from(const Module& module, ModelFiles files);

  Transcript transcribe(const Sound& sound, const TranscriptionOptions& options = {}) const;

 private:
  struct State;

  explicit SpeechRecognizer(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace penlight
