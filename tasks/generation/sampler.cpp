#include "generation/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "support/failure.h"
#include "tokenizer/vocabulary.h"

namespace penlight::tasks {
namespace {

// The first of the largest, by way of several maxima at once, which the compiler keeps in a vector.
TokenId largest_of(std::span<const float> logits) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> tops{};
  std::array<float, kLanes> checks{};
  tops.fill(-HUGE_VALF);
  const auto take = [&](size_t lane, float logit) {
    tops[lane] = tops[lane] > logit ? tops[lane] : logit;
    checks[lane] += logit != logit ? 1.0F : 0.0F;
  };
  size_t i = 0;
  for (; i + kLanes <= logits.size(); i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) take(lane, logits[i + lane]);
  }
  for (; i < logits.size(); ++i) take(0, logits[i]);
  const float top = std::ranges::max(tops);
  require_valid(std::isfinite(top) && std::ranges::max(checks) == 0, "the model's logits are not finite numbers");
  return static_cast<TokenId>(std::ranges::find(logits, top) - logits.begin());
}

TokenId likeliest_allowed(std::span<const float> logits, const Sampler::Filter& allows) {
  const TokenId best = largest_of(logits);
  if (!allows || allows(best)) return best;
  std::vector<TokenId> ids(logits.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto is_less_likely = [&](TokenId a, TokenId b) {
    return logits[a] < logits[b] || (logits[a] == logits[b] && a > b);
  };
  for (std::ranges::make_heap(ids, is_less_likely); !ids.empty() && std::isfinite(logits[ids[0]]); ids.pop_back()) {
    if (allows(ids[0])) return ids[0];
    std::ranges::pop_heap(ids, is_less_likely);
  }
  return kNoToken;
}

}  // namespace

Sampling Sampling::with(const GenerationOptions& options) const {
  const Sampling chosen{options.temperature.value_or(temperature), options.top_k.value_or(top_k),
                        options.top_p.value_or(top_p), options.min_p.value_or(min_p),
                        options.repetition_penalty.value_or(repetition_penalty)};
  require(chosen.temperature >= 0 && std::isfinite(chosen.temperature), "the temperature must be a number from 0");
  require(chosen.top_k >= 0, "top_k must not be negative");
  require(chosen.top_p >= 0 && chosen.top_p <= 1, "top_p must be from 0 to 1");
  require(chosen.min_p >= 0 && chosen.min_p <= 1, "min_p must be from 0 to 1");
  require(chosen.repetition_penalty >= 1e-3 && chosen.repetition_penalty <= 1e3,
          "the repetition penalty must be from 0.001 to 1000");
  return chosen;
}

void Sampler::note(TokenId id) {
  if (sampling_.repetition_penalty == 1) return;
  const auto place = std::ranges::lower_bound(seen_, id);
  if (place == seen_.end() || *place != id) seen_.insert(place, id);
}

std::vector<Sampler::Candidate> Sampler::candidates(std::span<const float> logits, TokenId best,
                                                    const Filter& allows) const {
  // All the tokens below this have together less than a millionth of the probability.
  constexpr double kLeastExponent = -28;
  const double least = logits[best] + kLeastExponent * sampling_.temperature;
  const auto weight_of = [&](TokenId id) {
    return std::exp((double{logits[id]} - logits[best]) / sampling_.temperature);
  };
  std::vector<TokenId> ids;
  for (TokenId id = 0; id < std::ssize(logits); ++id) {
    if (logits[id] >= least && logits[id] <= logits[best] && (sampling_.top_k > 0 || !allows || allows(id)))
      ids.push_back(id);
  }
  std::vector<Candidate> kept;
  double wanted = 0;
  if (sampling_.top_k == 0) {
    for (const TokenId id : ids) wanted += kept.emplace_back(Candidate{id, weight_of(id)}).weight;
    if (sampling_.top_p == 1) return kept;
    kept.clear();
  }
  // From the likeliest on, only as far as top-k, or else top-p, reaches.
  const auto is_less_likely = [&](TokenId a, TokenId b) {
    return logits[a] < logits[b] || (logits[a] == logits[b] && a > b);
  };
  double total = 0;
  for (std::ranges::make_heap(ids, is_less_likely); !ids.empty(); ids.pop_back()) {
    if (sampling_.top_k == 0 || !allows || allows(ids[0]))
      total += kept.emplace_back(Candidate{ids[0], weight_of(ids[0])}).weight;
    if (sampling_.top_k > 0 ? std::ssize(kept) == sampling_.top_k : total >= sampling_.top_p * wanted) break;
    std::ranges::pop_heap(ids, is_less_likely);
  }
  wanted = sampling_.top_p * (sampling_.top_k > 0 ? total : wanted);
  for (; kept.size() > 1 && total - kept.back().weight >= wanted; kept.pop_back()) total -= kept.back().weight;
  return kept;
}

TokenId Sampler::choose(std::span<float> logits, const Filter& allows) {
  const auto penalty = static_cast<float>(sampling_.repetition_penalty);
  for (const TokenId id : seen_) {
    if (id >= 0 && id < std::ssize(logits)) logits[id] = logits[id] < 0 ? logits[id] * penalty : logits[id] / penalty;
  }
  const TokenId best = likeliest_allowed(logits, allows);
  if (best == kNoToken || sampling_.temperature == 0) return best;
  std::vector<Candidate> kept = candidates(logits, best, allows);
  std::erase_if(kept, [&](const Candidate& each) { return each.weight < sampling_.min_p; });
  double total = 0;
  for (const Candidate& each : kept) total += each.weight;
  // Not the standard library's distributions, which differ from one library to the next.
  double left = static_cast<double>(random_() >> 11) * 0x1p-53 * total;
  for (const Candidate& each : kept) {
    left -= each.weight;
    if (left < 0) return each.id;
  }
  return best;
}

}  // namespace penlight::tasks
