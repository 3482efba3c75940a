#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "penlight/tasks/tokenizer.h"
#include "tokenizer/integer_map.h"

namespace penlight::tasks {

constexpr TokenId kNoToken = -1;
constexpr int64_t kMostTokens = 1 << 22;
/// Searches take time in proportion to this, for each byte of a text.
constexpr size_t kLongestToken = 4096;

/// Throws unless the number can be a token's id.
TokenId checked_id(double number);

/// Tokens by their ids, and ids by their tokens.
class Vocabulary {
 public:
  void add(std::string_view token, TokenId id);

  /// kNoToken if there is none.
  TokenId find(std::string_view token) const;
  bool has(TokenId id) const { return id >= 0 && id < size() && entries_[id].first != kAbsent; }
  std::string_view token(TokenId id) const {
    return std::string_view(text_).substr(entries_[id].first, entries_[id].size);
  }
  TokenId size() const { return static_cast<TokenId>(entries_.size()); }
  size_t longest() const { return longest_; }

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  struct Entry {
    uint32_t first = kAbsent;
    uint32_t size = 0;
  };

  // The key that has this token, or else the first free one from its hash on.
  uint64_t key_of(std::string_view token) const;

  std::string text_;
  std::vector<Entry> entries_;
  IntegerMap<TokenId> ids_;
  size_t longest_ = 0;
};

/// Finds the tokens that a text starts with.
class PrefixTree {
 public:
  void add(std::string_view token, int32_t value);

  /// Calls `visit(length, value)` for each, from the shortest.
  template <class Visit>
  void for_each_prefix(std::string_view text, const Visit& visit) const {
    int32_t node = 0;
    for (size_t length = 1; length <= text.size(); ++length) {
      const Edge* edge = edges_.find(key_of(node, text[length - 1]));
      if (edge == nullptr) return;
      if (edge->value >= 0) visit(length, edge->value);
      node = edge->node;
    }
  }

 private:
  struct Edge {
    int32_t node = 0;
    int32_t value = -1;
  };

  static uint64_t key_of(int32_t node, char byte) {
    return static_cast<uint64_t>(node) << 8 | static_cast<uint8_t>(byte);
  }

  IntegerMap<Edge> edges_;
  int32_t nodes_ = 0;
};

}  // namespace penlight::tasks
