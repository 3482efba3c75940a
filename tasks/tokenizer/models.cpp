#include "tokenizer/models.h"

#include <algorithm>

#include "support/failure.h"
#include "support/unicode.h"

namespace penlight::tasks {
namespace {

class WordPiece final : public Model {
 public:
  WordPiece(Vocabulary tokens, TokenId unknown_id, std::string inner_prefix, size_t longest_word)
      : Model(std::move(tokens), unknown_id), inner_prefix_(std::move(inner_prefix)), longest_word_(longest_word) {}

  void tokenize(std::string_view word, std::vector<TokenId>& ids) const override {
    const size_t before = ids.size();
    size_t at = 0;
    const bool is_short = count_characters(word) <= longest_word_;
    while (is_short && at < word.size()) {
      const size_t length = add_longest(at == 0 ? "" : inner_prefix_, word.substr(at, vocabulary.longest()), ids);
      if (length == 0) break;
      at += length;
    }
    if (at == word.size()) return;
    ids.resize(before);
    ids.push_back(required_unknown());
  }

 private:
  size_t add_longest(const std::string& prefix, std::string_view text, std::vector<TokenId>& ids) const {
    for (std::string token = prefix + std::string(text); token.size() > prefix.size(); token.pop_back()) {
      const TokenId id = vocabulary.find(token);
      if (id == kNoToken) continue;
      ids.push_back(id);
      return token.size() - prefix.size();
    }
    return 0;
  }

  std::string inner_prefix_;
  size_t longest_word_;
};

class WordLevel final : public Model {
 public:
  using Model::Model;

  void tokenize(std::string_view word, std::vector<TokenId>& ids) const override {
    const TokenId id = vocabulary.find(word);
    ids.push_back(id != kNoToken ? id : required_unknown());
  }
};

}  // namespace

bool Model::add_bytes(std::string_view bytes, std::vector<TokenId>& ids) const {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const size_t before = ids.size();
  for (const unsigned char byte : bytes)
    ids.push_back(vocabulary.find(std::string{'<', '0', 'x', kDigits[byte >> 4], kDigits[byte & 15], '>'}));
  if (std::find(ids.begin() + static_cast<ptrdiff_t>(before), ids.end(), kNoToken) == ids.end()) return true;
  ids.resize(before);
  return false;
}

TokenId Model::required_unknown() const {
  require(unknown != kNoToken, "the tokenizer has no token for a part of the text, and none for what is unknown");
  return unknown;
}

ModelPointer word_piece(Vocabulary vocabulary, TokenId unknown, std::string inner_prefix, size_t longest_word) {
  return std::make_unique<WordPiece>(std::move(vocabulary), unknown, std::move(inner_prefix), longest_word);
}

ModelPointer word_level(Vocabulary vocabulary, TokenId unknown) {
  return std::make_unique<WordLevel>(std::move(vocabulary), unknown);
}

}  // namespace penlight::tasks
