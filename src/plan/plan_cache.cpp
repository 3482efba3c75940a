#include "plan/plan_cache.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace penlight::impl {

uint64_t hash_of(std::span<const int64_t> key) {
  const auto mix = [](uint64_t state, uint64_t word) { return (std::rotl(state, 23) ^ word) * 0x9e3779b97f4a7c15; };
  // Four chains, so that the multiplications overlap.
  std::array<uint64_t, 4> lanes{};
  size_t i = 0;
  for (; i + 4 <= key.size(); i += 4) {
    lanes = {mix(lanes[0], key[i]), mix(lanes[1], key[i + 1]), mix(lanes[2], key[i + 2]), mix(lanes[3], key[i + 3])};
  }
  uint64_t hash = key.size();
  for (; i < key.size(); ++i) hash = mix(hash, key[i]);
  for (const uint64_t lane : lanes) hash = mix(hash, lane);
  return hash;
}

std::shared_ptr<const CachedPlan> PlanCache::find(const Tape& tape, uint64_t hash) {
  const auto parameters = tape.parameters();
  const auto holds = [&](const Guard& guard) {
    return guard.parameter < std::ssize(parameters) && ((parameters[guard.parameter] ^ guard.value) & guard.mask) == 0;
  };
  for (auto [candidate, end] = by_hash_.equal_range(hash); candidate != end; ++candidate) {
    const auto entry = candidate->second;
    const bool fits = std::ranges::all_of(entry->plan->guards, holds) && entry->key.size() == tape.key().size() &&
                      std::memcmp(entry->key.data(), tape.key().data(), tape.key().size_bytes()) == 0;
    if (!fits || !entry->plan->suits(tape)) continue;
    entries_.splice(entries_.begin(), entries_, entry);
    return entry->plan;
  }
  return nullptr;
}

void PlanCache::insert(const Tape& tape, uint64_t hash, std::shared_ptr<const CachedPlan> plan) {
  const size_t bytes = plan->byte_size() + tape.key().size_bytes();
  entries_.push_front({hash, {tape.key().begin(), tape.key().end()}, std::move(plan), bytes});
  bytes_ += bytes;
  by_hash_.emplace(hash, entries_.begin());
}

void PlanCache::evict() {
  const auto oldest = std::prev(entries_.end());
  const auto [first, end] = by_hash_.equal_range(oldest->hash);
  const auto indexed = std::find_if(first, end, [&](const auto& candidate) { return candidate.second == oldest; });
  if (indexed != end) by_hash_.erase(indexed);
  bytes_ -= oldest->bytes;
  entries_.erase(oldest);
}

}  // namespace penlight::impl
