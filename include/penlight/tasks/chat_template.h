#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "penlight/export.h"
#include "penlight/tasks/tokenizer.h"

namespace penlight {

class ChatTemplate;

namespace tasks {
class Folder;
ChatTemplate load_chat_template(const Folder& folder);
}  // namespace tasks

struct Message {
  std::string role;  ///< Such as "system", "user", "assistant" or "tool".
  std::string content;
  /// A JSON object with the message's other fields, such as `tool_calls`. It may be empty.
  std::string fields = {};
};

struct ChatOptions {
  /// Ends the text with the start of the assistant's turn.
  bool add_generation_prompt = true;
  /// A JSON object with the template's other variables, such as `tools` or `enable_thinking`. It may be empty.
  std::string variables = {};
};

/// A model's own Jinja template, which writes a conversation as the model was trained on it. It never changes, and any
/// number of threads may use it at once.
class PENLIGHT_API ChatTemplate {
 public:
  /// From a folder's `chat_template.jinja` or `tokenizer_config.json`, with the special tokens that the latter names.
  static ChatTemplate load(const std::string& folder);
  /// `special_tokens` is a JSON object such as `{"eos_token": "</s>"}`. It may be empty.
  static ChatTemplate parse(std::string_view source, std::string_view special_tokens = {});

  /// The text that transformers' `apply_chat_template` gives.
  std::string render(const std::vector<Message>& messages, const ChatOptions& options = {}) const;
  /// Its tokens. Only the template's own text can spell a special token: that of the messages and the variables stays
  /// text.
  std::vector<TokenId> encode(const Tokenizer& tokenizer, const std::vector<Message>& messages,
                              const ChatOptions& options = {}) const;

 private:
  friend ChatTemplate tasks::load_chat_template(const tasks::Folder& folder);
  struct State;

  explicit ChatTemplate(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace penlight
