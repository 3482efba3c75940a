#pragma once

#include <functional>
#include <random>
#include <span>
#include <vector>

#include "penlight/tasks/language_model.h"

namespace penlight::tasks {

struct Sampling {
  double temperature = 0;
  int64_t top_k = 0;
  double top_p = 1;
  double min_p = 0;
  double repetition_penalty = 1;

  /// With what the options set in place of this. Throws if that is out of range.
  Sampling with(const GenerationOptions& options) const;
};

/// Chooses tokens as transformers does: the penalty first, and then the temperature, top-k, top-p and min-p.
class Sampler {
 public:
  using Filter = std::function<bool(TokenId)>;

  Sampler(const Sampling& sampling, uint64_t seed) : sampling_(sampling), random_(seed) {}

  /// For the penalty.
  void note(TokenId id);
  /// It changes the logits. `allows` may be empty. It gives kNoToken if that allows none.
  TokenId choose(std::span<float> logits, const Filter& allows);

 private:
  struct Candidate {
    TokenId id;
    double weight;
  };

  std::vector<Candidate> candidates(std::span<const float> logits, TokenId best, const Filter& allows) const;

  Sampling sampling_;
  std::mt19937_64 random_;
  std::vector<TokenId> seen_;
};

}  // namespace penlight::tasks
