#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/regex.h"
#include "tokenizer/vocabulary.h"

namespace penlight::tasks {

/// A token that is found in the text before the model divides the rest.
struct AddedToken {
  std::string text;
  TokenId id = kNoToken;
  bool is_special = true;
  /// Whether it is looked for after the normalizers, and not before.
  bool is_normalized = false;
  bool is_whole_word = false;
  /// Whether it takes in the spaces on that side.
  bool strips_left = false;
  bool strips_right = false;
};

/// A token, or else text without one.
struct Stretch {
  Span span;
  TokenId id = kNoToken;
};

class AddedTokens {
 public:
  /// `pattern` is what to look for after the normalizers.
  void add(const AddedToken& token, std::string_view pattern);

  /// Null if it is no added token.
  const AddedToken* find(TokenId id) const;
  const AddedToken* find(std::string_view text) const;
  const std::vector<AddedToken>& all() const { return tokens_; }

  /// Whether a token may be taken at those bytes.
  using Filter = std::function<bool(const AddedToken& token, Span span)>;
  /// Takes the longest token at each place, from the left. Before the normalizers that is any token that `allows` lets
  /// through, and after them only one that is normalized.
  std::vector<Stretch> split(std::string_view text, bool is_normalized, const Filter& allows) const;

 private:
  std::vector<AddedToken> tokens_;
  std::map<TokenId, int32_t> by_id_;
  std::map<std::string, int32_t, std::less<>> by_text_;
  PrefixTree as_given_;
  PrefixTree as_normalized_;
};

}  // namespace penlight::tasks
