#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tokenizer/vocabulary.h"

namespace penlight::tasks {

/// Divides one word into tokens.
class Model {
 public:
  explicit Model(Vocabulary tokens, TokenId unknown_id) : vocabulary(std::move(tokens)), unknown(unknown_id) {}
  virtual ~Model() = default;

  virtual void tokenize(std::string_view word, std::vector<TokenId>& ids) const = 0;

  const Vocabulary vocabulary;
  const TokenId unknown;  // It may be kNoToken.

 protected:
  /// Adds a token such as "<0x0A>" for each byte, unless one is missing.
  bool add_bytes(std::string_view bytes, std::vector<TokenId>& ids) const;
  TokenId required_unknown() const;
};

using ModelPointer = std::unique_ptr<const Model>;

struct BpeSettings {
  TokenId unknown = kNoToken;
  bool fuses_unknown = false;
  bool falls_back_to_bytes = false;
  /// Whether a word that is a token stays whole, whatever the merges would make of it.
  bool keeps_whole_words = false;
  /// Whether a word starts as its bytes, and not as its characters.
  bool starts_from_bytes = false;
  std::string inner_prefix = {};
  std::string last_suffix = {};
};

/// Byte-pair encoding by a list of merges. `merges` has the two tokens of each in turn, the first to apply first.
ModelPointer bpe_of_merges(Vocabulary vocabulary, const BpeSettings& settings,
                           const std::vector<std::string_view>& merges);
/// The same, where any two neighbours merge that make a token, the one of the lowest rank first. A negative rank never
/// does.
ModelPointer bpe_of_ranks(Vocabulary vocabulary, const BpeSettings& settings, std::vector<int32_t> ranks);

struct UnigramSettings {
  TokenId unknown = kNoToken;
  bool falls_back_to_bytes = false;
  /// SentencePiece adds the scores up in float32, which decides some ties.
  bool adds_floats = false;
};

/// The division with the highest sum of scores. A token whose score is NaN is never chosen.
ModelPointer unigram(Vocabulary vocabulary, const UnigramSettings& settings, std::vector<double> scores);

/// The longest token first.
ModelPointer word_piece(Vocabulary vocabulary, TokenId unknown, std::string inner_prefix, size_t longest_word);
ModelPointer word_level(Vocabulary vocabulary, TokenId unknown);

}  // namespace penlight::tasks
