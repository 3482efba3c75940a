#include <algorithm>
#include <queue>

#include "support/failure.h"
#include "support/unicode.h"
#include "tokenizer/models.h"

namespace penlight::tasks {
namespace {

struct Merge {
  int32_t rank = -1;
  TokenId result = kNoToken;
};

// A part of a word, in a list from which merges take links.
struct Symbol {
  TokenId id;
  uint32_t first;
  uint32_t size;  // 0 once it has gone into the one before.
  int32_t previous = -1;
  int32_t next = -1;
};

// Merges neighbours in the order of their ranks, and from the left among equals, in n log n steps.
template <class FindMerge>
void merge_symbols(std::vector<Symbol>& symbols, const FindMerge& merge_of) {
  using Candidate = std::pair<int32_t, int32_t>;  // A rank, and the left symbol.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto merge_at = [&](int32_t left) {
    return left >= 0 && symbols[left].size > 0 && symbols[left].next >= 0
               ? merge_of(symbols[left], symbols[symbols[left].next])
               : Merge();
  };
  const auto consider = [&](int32_t left) {
    if (const Merge merge = merge_at(left); merge.rank >= 0) candidates.emplace(merge.rank, left);
  };
  for (int32_t i = 1; i < std::ssize(symbols); ++i) {
    symbols[i].previous = i - 1;
    symbols[i - 1].next = i;
    consider(i - 1);
  }
  while (!candidates.empty()) {
    const auto [rank, index] = candidates.top();
    candidates.pop();
    const Merge merge = merge_at(index);
    if (merge.rank != rank) continue;
    Symbol& left = symbols[index];
    Symbol& right = symbols[left.next];
    left.id = merge.result;
    left.size += std::exchange(right.size, 0);
    left.next = right.next;
    if (left.next >= 0) symbols[left.next].previous = index;
    consider(left.previous);
    consider(index);
  }
  std::erase_if(symbols, [](const Symbol& symbol) { return symbol.size == 0; });
}

class Bpe : public Model {
 public:
  Bpe(Vocabulary tokens, const BpeSettings& settings)
      : Model(std::move(tokens), settings.unknown), settings_(settings) {}

 protected:
  bool add_whole(std::string_view word, std::vector<TokenId>& ids) const {
    const TokenId id = settings_.keeps_whole_words ? vocabulary.find(word) : kNoToken;
    if (id != kNoToken) ids.push_back(id);
    return id != kNoToken;
  }

  // Without a token for the unknown, a character that has none is dropped.
  void add_missing(std::string_view text, std::vector<TokenId>& ids, bool follows_missing) const {
    if (settings_.falls_back_to_bytes && add_bytes(text, ids)) return;
    const bool is_fused = settings_.fuses_unknown && follows_missing && !ids.empty() && ids.back() == unknown;
    if (unknown != kNoToken && !is_fused) ids.push_back(unknown);
  }

  const BpeSettings settings_;
};

class BpeOfMerges final : public Bpe {
 public:
  BpeOfMerges(Vocabulary tokens, const BpeSettings& settings, const std::vector<std::string_view>& merges)
      : Bpe(std::move(tokens), settings) {
    std::string joined_text;
    for (size_t i = 0; i + 1 < merges.size(); i += 2) {
      joined_text.assign(merges[i]).append(
          merges[i + 1].substr(std::min(settings.inner_prefix.size(), merges[i + 1].size())));
      const TokenId left = vocabulary.find(merges[i]);
      const TokenId right = vocabulary.find(merges[i + 1]);
      const TokenId result = vocabulary.find(joined_text);
      require_valid(std::min({left, right, result}) != kNoToken, "merge ", i / 2,
                    " has a token that the vocabulary lacks");
      merges_[pair_of(left, right)] = {static_cast<int32_t>(i / 2), result};
    }
  }

  void tokenize(std::string_view word, std::vector<TokenId>& ids) const override {
    if (add_whole(word, ids)) return;
    std::vector<TokenId> letters;
    std::string letter;
    bool is_missing = false;
    for (size_t at = 0; at < word.size();) {
      const size_t length = character_length(word, at);
      letter.assign(at > 0 ? settings_.inner_prefix : "").append(word.substr(at, length));
      at += length;
      if (at == word.size()) letter += settings_.last_suffix;
      const TokenId id = vocabulary.find(letter);
      if (id == kNoToken) {
        add_missing(letter, letters, is_missing);
      } else {
        letters.push_back(id);
      }
      is_missing = id == kNoToken;
    }
    std::vector<Symbol> symbols;
    symbols.reserve(letters.size());
    for (const TokenId id : letters) symbols.push_back({id, 0, 1});
    merge_symbols(symbols, [&](const Symbol& left, const Symbol& right) {
      const Merge* merge = merges_.find(pair_of(left.id, right.id));
      return merge != nullptr ? *merge : Merge();
    });
    for (const Symbol& symbol : symbols) ids.push_back(symbol.id);
  }

 private:
  static uint64_t pair_of(TokenId left, TokenId right) {
    return static_cast<uint64_t>(left) << 32 | static_cast<uint32_t>(right);
  }

  IntegerMap<Merge> merges_;
};

class BpeOfRanks final : public Bpe {
 public:
  BpeOfRanks(Vocabulary tokens, const BpeSettings& settings, std::vector<int32_t> ranks)
      : Bpe(std::move(tokens), settings), ranks_(std::move(ranks)) {}

  void tokenize(std::string_view word, std::vector<TokenId>& ids) const override {
    if (add_whole(word, ids)) return;
    std::vector<Symbol> symbols;
    for (uint32_t at = 0; at < word.size(); at += symbols.back().size) {
      const auto length = static_cast<uint32_t>(settings_.starts_from_bytes ? 1 : character_length(word, at));
      symbols.push_back({vocabulary.find(word.substr(at, length)), at, length});
    }
    merge_symbols(symbols, [&](const Symbol& left, const Symbol& right) {
      const TokenId id = vocabulary.find(word.substr(left.first, left.size + right.size));
      return id != kNoToken ? Merge{ranks_[id], id} : Merge();
    });
    bool is_missing = false;
    for (const Symbol& symbol : symbols) {
      if (symbol.id == kNoToken) {
        add_missing(word.substr(symbol.first, symbol.size), ids, is_missing);
      } else {
        ids.push_back(symbol.id);
      }
      is_missing = symbol.id == kNoToken;
    }
  }

 private:
  std::vector<int32_t> ranks_;
};

}  // namespace

ModelPointer bpe_of_merges(Vocabulary vocabulary, const BpeSettings& settings,
                           const std::vector<std::string_view>& merges) {
  return std::make_unique<BpeOfMerges>(std::move(vocabulary), settings, merges);
}

ModelPointer bpe_of_ranks(Vocabulary vocabulary, const BpeSettings& settings, std::vector<int32_t> ranks) {
  return std::make_unique<BpeOfRanks>(std::move(vocabulary), settings, std::move(ranks));
}

}  // namespace penlight::tasks
