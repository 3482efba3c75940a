#pragma once

#include <cstddef>
#include <unordered_map>
#include <utility>
#include <vector>

#include "values/value.h"

namespace penlight::impl {

/// A dict in insertion order. Numbers and strings are keys by value, and anything else by identity.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  const std::vector<Entry>& entries() const { return entries_; }
  /// Null if the key is absent.
  const Value* find(const Value& key) const;
  void set(const Value& key, Value value);
  /// Whether the key was there.
  bool erase(const Value& key);
  void clear();

  bool is_state = false;

 private:
  struct KeyHash {
    size_t operator()(const Value& key) const;
  };
  struct KeyEqual {
    bool operator()(const Value& a, const Value& b) const;
  };

  std::vector<Entry> entries_;
  std::unordered_map<Value, size_t, KeyHash, KeyEqual> positions_;
};

}  // namespace penlight::impl
