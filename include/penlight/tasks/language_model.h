#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "penlight/tasks/chat_template.h"
#include "penlight/tasks/model_files.h"
#include "penlight/tasks/tokenizer.h"

//   auto model = penlight::LanguageModel::load("smollm2");
//   std::cout << model.chat({{"user", "Why is the sky blue?"}}).text;

namespace penlight {

// Later releases may add members at the end of the structs below, so set and read them by name.

struct LanguageModelOptions {
  LoadOptions load = {};
  /// The tokenizer's file or folder. By default it is looked for beside the model.
  std::string tokenizer = {};
  /// The most tokens in a prompt and its answer together, for a file that does not tell, or to use fewer.
  std::optional<std::int64_t> context_length = {};
};

/// A setting of the sampling that is left out comes from the model's `generation_config.json`. Unless that asks for
/// sampling, the likeliest token is taken.
struct GenerationOptions {
  /// By default it goes on until a stop, or the end of the context.
  std::optional<std::int64_t> max_tokens = {};
  /// 0 takes the likeliest token.
  std::optional<double> temperature = {};
  /// Keeps that many of the likeliest tokens. 0 keeps all.
  std::optional<std::int64_t> top_k = {};
  /// Keeps the fewest tokens that have that much of the probability.
  std::optional<double> top_p = {};
  /// Drops tokens with less than that share of the likeliest one's probability.
  std::optional<double> min_p = {};
  /// Above 1, it makes the tokens of the prompt and of the answer so far less likely.
  std::optional<double> repetition_penalty = {};
  /// By default each call has a random one.
  std::optional<std::uint64_t> seed = {};

  /// The answer ends before the first of these.
  std::vector<std::string> stop_strings = {};
  /// In place of the model's own.
  std::optional<std::vector<TokenId>> stop_tokens = {};
  /// Holds the answer to JSON that fits this schema. "{}" allows any JSON.
  std::string json_schema = {};

  /// For a chat: when the context is full, forgets the oldest turns, but not the system's first message.
  bool drop_oldest_turns = false;
  /// For a chat: as in `ChatOptions`.
  std::string template_variables = {};

  /// Ends the answer from another thread. What has been written so far is returned.
  std::optional<Cancellation> cancellation = {};
  /// Gets the answer piece by piece, in whole characters. What it throws ends the call.
  std::function<void(std::string_view text)> on_text = {};
};

struct Generation {
  /// Later releases may add reasons.
  enum class Stop {
    Finished,  ///< By a stop token, a stop string, or the end of the JSON.
    MaxTokens,
    ContextFull,
    Cancelled,
  };

  std::string text;
  /// The new tokens, without the stop token.
  std::vector<TokenId> ids;
  std::vector<TokenId> prompt_ids;
  Stop stop = Stop::Finished;
  /// How many of the prompt's first tokens the cache still had from the call before.
  std::int64_t reused_tokens = 0;
  /// How many messages `drop_oldest_turns` left out.
  std::int64_t dropped_messages = 0;
  /// Each is 0 if there was nothing to time.
  double prefill_tokens_per_second = 0;
  double decode_tokens_per_second = 0;
  /// If one ended the answer.
  std::optional<TokenId> stop_token = {};
};

/// Such as "max_tokens".
PENLIGHT_API const char* name_of(Generation::Stop stop) noexcept;

/// A decoder with its tokenizer, its chat template and one cache. Copies are handles to the same cache, and their calls
/// take turns. Every failure is a `penlight::Error`, after which the model is still usable.
class PENLIGHT_API LanguageModel {
 public:
  /// `path` is a `.pt2` or a `.pte`, or a folder that has one.
  static LanguageModel load(const std::string& path, const LanguageModelOptions& options = {});
  /// From a model that has been loaded, of which it takes a session of its own.
  static LanguageModel from(const Module& module, ModelFiles files, std::optional<std::int64_t> context_length = {});

  /// Continues a text, in which special tokens may be spelled. It is an error if the prompt leaves no room in the
  /// context.
  Generation generate(std::string_view prompt, const GenerationOptions& options = {}) const;
  Generation generate(std::span<const TokenId> prompt, const GenerationOptions& options = {}) const;
  /// Answers a whole conversation. What the cache has of it from the call before is not computed again.
  Generation chat(const std::vector<Message>& messages, const GenerationOptions& options = {}) const;

  /// The same model with an empty cache of its own, for another conversation at the same time.
  LanguageModel new_session() const;

  const Tokenizer& tokenizer() const noexcept;
  std::optional<TokenId> start_token() const noexcept;
  const std::vector<TokenId>& stop_tokens() const noexcept;
  const Module& module() const noexcept;
  std::int64_t context_length() const noexcept;

 private:
  class State;

  explicit LanguageModel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace penlight
