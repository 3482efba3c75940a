#pragma once

#include <functional>
#include <variant>

#include "c/settings.h"
#include "penlight/tasks/language_model.h"
#include "penlight/tasks/speech_recognizer.h"
#include "penlight/tasks/text_embedder.h"

namespace penlight::tasks {

/// A tokenizer, and the path beside which its chat template is.
struct TokenizerTask {
  Tokenizer tokenizer;
  std::string path;
};

using Task = std::variant<LanguageModel, SpeechRecognizer, TextEmbedder, TokenizerTask>;

struct Request {
  std::string_view method;
  Value input;
  Settings settings;
  /// It gets None where there is progress, but nothing to show.
  std::function<void(const Value& part)> listener;
  std::optional<Cancellation> cancellation;
};

/// As penlight/tasks/c_api.h describes it.
Value answer(const Task& task, Request& request);

}  // namespace penlight::tasks
