#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "penlight/tasks/model_files.h"

//   auto embedder = penlight::TextEmbedder::load("minilm");
//   const penlight::Tensor vectors = embedder.embed({"A cat sits.", "A kitten is sitting."});

namespace penlight {

/// Later releases may add members at the end, so set them by name.
struct EmbeddingOptions {
  /// One of the model's own prompts, such as "query", to go before each text. By default that is its default one, if
  /// any.
  std::string prompt_name = {};
  /// Scales each vector to length 1, even if the model's own settings do not.
  bool normalize = false;
  std::optional<Cancellation> cancellation = {};
};

/// A sentence-transformers model, with its tokenizer and its pooling. Any number of threads may use it at once.
class PENLIGHT_API TextEmbedder {
 public:
  /// `path` is a model's file, or a folder that has one.
  static TextEmbedder load(const std::string& path, const TaskOptions& options = {});
  static TextEmbedder from(const Module& module, ModelFiles files);

  /// float32 [texts, dimensions]. A text is cut after `max_tokens`.
  Tensor embed(const std::vector<std::string>& texts, const EmbeddingOptions& options = {}) const;

  std::int64_t dimensions() const noexcept;
  std::int64_t max_tokens() const noexcept;

 private:
  class State;

  explicit TextEmbedder(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace penlight
