#include "tokenizer/vocabulary.h"

#include <algorithm>
#include <cmath>

#include "support/failure.h"

namespace penlight::tasks {

TokenId checked_id(double number) {
  require_valid(number >= 0 && number < kMostTokens && std::floor(number) == number,
                "a token's id must be a whole number below ", kMostTokens);
  return static_cast<TokenId>(number);
}

uint64_t Vocabulary::key_of(std::string_view token) const {
  uint64_t key = std::hash<std::string_view>()(token) >> 1;
  for (const TokenId* id = ids_.find(key); id != nullptr && this->token(*id) != token;) id = ids_.find(++key);
  return key;
}

void Vocabulary::add(std::string_view token, TokenId id) {
  require_valid(token.size() <= kLongestToken, "a token is longer than the limit of ", kLongestToken, " bytes");
  if (checked_id(id) >= size()) entries_.resize(id + 1);
  require_valid(!has(id), "two tokens have the id ", id);
  entries_[id] = {static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(token.size())};
  text_ += token;
  ids_[key_of(token)] = id;
  longest_ = std::max(longest_, token.size());
}

TokenId Vocabulary::find(std::string_view token) const {
  for (uint64_t key = std::hash<std::string_view>()(token) >> 1;; ++key) {
    const TokenId* id = ids_.find(key);
    if (id == nullptr) return kNoToken;
    if (this->token(*id) == token) return *id;
  }
}

void PrefixTree::add(std::string_view token, int32_t value) {
  constexpr int32_t kMostNodes = 1 << 23;
  require_valid(token.size() <= kLongestToken, "a token is longer than the limit of ", kLongestToken, " bytes");
  int32_t node = 0;
  for (size_t i = 0; i < token.size(); ++i) {
    Edge& edge = edges_[key_of(node, token[i])];
    if (edge.node == 0) edge.node = ++nodes_;
    if (i + 1 == token.size()) edge.value = value;
    node = edge.node;
  }
  require_valid(nodes_ <= kMostNodes, "the tokens have more than the limit of ", kMostNodes, " different starts");
}

}  // namespace penlight::tasks
