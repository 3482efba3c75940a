#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "penlight/export.h"

namespace penlight {

class Tokenizer;

namespace tasks {
class Pipeline;
const Pipeline& pipeline_of(const Tokenizer& tokenizer);
Tokenizer tokenizer_with(std::shared_ptr<const Pipeline> pipeline);
}  // namespace tasks

using TokenId = std::int32_t;

struct EncodeOptions {
  /// Adds what the tokenizer puts around a text, such as its start token.
  bool add_special_tokens = true;
  /// Takes a special token's spelling, such as "<|im_end|>", for that token. Turn it off for a user's text.
  bool parse_special_tokens = true;
  /// Truncates and pads as the file says, if it does.
  bool apply_lengths = true;
};

/// Turns text into a model's tokens, and back. It never changes, and any number of threads may use it at once.
class PENLIGHT_API Tokenizer {
 public:
  /// Reads a `tokenizer.json`, a SentencePiece model or a tiktoken file, whatever its name, or a folder that has one.
  static Tokenizer load(const std::string& path);
  static Tokenizer load_bytes(std::string_view contents);

  /// `text` must be UTF-8. By default this gives what `Tokenizer.encode` does in Python's `tokenizers`.
  std::vector<TokenId> encode(std::string_view text, const EncodeOptions& options = {}) const;
  /// Ids that have no token are left out, and bytes that are not UTF-8 become U+FFFD.
  std::string decode(std::span<const TokenId> ids, bool skip_special_tokens = true) const;

  /// Of a token as the file spells it.
  std::optional<TokenId> token_id(std::string_view token) const;
  /// One more than the largest id.
  std::size_t size() const;

 private:
  friend const tasks::Pipeline& tasks::pipeline_of(const Tokenizer& tokenizer);
  friend Tokenizer tasks::tokenizer_with(std::shared_ptr<const tasks::Pipeline> pipeline);

  explicit Tokenizer(std::shared_ptr<const tasks::Pipeline> pipeline) : pipeline_(std::move(pipeline)) {}

  std::shared_ptr<const tasks::Pipeline> pipeline_;
};

}  // namespace penlight
