#include <algorithm>
#include <cmath>

#include "support/unicode.h"
#include "tokenizer/models.h"

namespace penlight::tasks {
namespace {

class Unigram final : public Model {
 public:
  Unigram(Vocabulary tokens, const UnigramSettings& settings, std::vector<double> scores)
      : Model(std::move(tokens), settings.unknown), settings_(settings), scores_(std::move(scores)) {
    constexpr double kUnknownPenalty = 10;
    double lowest = HUGE_VAL;
    for (TokenId id = 0; id < vocabulary.size(); ++id) {
      if (std::isnan(scores_[id])) continue;
      tree_.add(vocabulary.token(id), id);
      lowest = std::min(lowest, scores_[id]);
    }
    unknown_score_ = lowest - kUnknownPenalty;
  }

  void tokenize(std::string_view word, std::vector<TokenId>& ids) const override {
    const std::vector<Step> best = best_steps(word);
    std::vector<size_t> ends;
    for (size_t end = word.size(); end > 0; end -= best[end].length) {
      // Unknown characters next to each other are one token.
      if (ends.empty() || !is_unknown(best[end]) || !is_unknown(best[ends.back()])) ends.push_back(end);
    }
    size_t first = 0;
    for (auto end = ends.rbegin(); end != ends.rend(); first = *end++) {
      const std::string_view text = word.substr(first, *end - first);
      const TokenId id = is_unknown(best[*end]) ? vocabulary.find(text) : best[*end].id;
      if (id != kNoToken) {
        ids.push_back(id);
      } else if (!settings_.falls_back_to_bytes || !add_bytes(text, ids)) {
        ids.push_back(required_unknown());
      }
    }
  }

 private:
  // The last token of the best division up to some byte.
  struct Step {
    double score = 0;
    uint32_t length = 0;
    TokenId id = kNoToken;
  };

  bool is_unknown(const Step& step) const { return step.id == unknown; }

  std::vector<Step> best_steps(std::string_view word) const {
    std::vector<Step> best(word.size() + 1);
    for (size_t at = 0, letter = 0; at < word.size(); at += letter) {
      letter = character_length(word, at);
      const auto offer = [&](size_t length, TokenId id, double score) {
        score += best[at].score;
        if (settings_.adds_floats) score = static_cast<float>(score);
        Step& step = best[at + length];
        if (step.length == 0 || score > step.score) step = {score, static_cast<uint32_t>(length), id};
      };
      bool has_letter = false;
      tree_.for_each_prefix(word.substr(at), [&](size_t length, TokenId id) {
        offer(length, id, scores_[id]);
        has_letter |= length == letter;
      });
      if (!has_letter) offer(letter, unknown, unknown_score_);
    }
    return best;
  }

  UnigramSettings settings_;
  std::vector<double> scores_;
  double unknown_score_;
  PrefixTree tree_;
};

}  // namespace

ModelPointer unigram(Vocabulary vocabulary, const UnigramSettings& settings, std::vector<double> scores) {
  return std::make_unique<Unigram>(std::move(vocabulary), settings, std::move(scores));
}

}  // namespace penlight::tasks
