#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "plan/graph.h"

namespace penlight::impl {

uint64_t hash_of(std::span<const int64_t> key);

/// What the plans of every device have.
struct CachedPlan {
  virtual ~CachedPlan() = default;
  /// Roughly what the plan takes, without the weights, which plans share.
  virtual size_t byte_size() const = 0;
  /// Whether a tape with its key has its inputs and outputs in the kinds of memory that the plan was made for.
  virtual bool suits(const Tape& /*tape*/) const { return true; }

  std::vector<Guard> guards;
};

/// Plans by their tapes' keys, which are compared in full, in the order of their last use.
class PlanCache {
 public:
  /// Null if no plan has the tape's key and meets its guards.
  std::shared_ptr<const CachedPlan> find(const Tape& tape, uint64_t hash);
  void insert(const Tape& tape, uint64_t hash, std::shared_ptr<const CachedPlan> plan);
  /// Drops the plan that has gone unused the longest.
  void evict();

  size_t size() const { return entries_.size(); }
  size_t bytes() const { return bytes_; }

 private:
  struct Entry {
    uint64_t hash;
    std::vector<int64_t> key;
    std::shared_ptr<const CachedPlan> plan;
    size_t bytes;
  };

  std::list<Entry> entries_;  // The latest first.
  std::unordered_multimap<uint64_t, std::list<Entry>::iterator> by_hash_;
  size_t bytes_ = 0;
};

}  // namespace penlight::impl
