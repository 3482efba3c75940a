#pragma once

#include <cstddef>
#include <unordered_map>
#include <utility>
#include <vector>

#include "values/value.h"

namespace penlight::impl {

/// A dict in insertion order. Numbers and strings are keys by value, and anything else by identity.
class Dict final : public Container {
 public:
  using Entry = std::pair<Value, Value>;
  struct KeyHash {
    size_t operator()(const Value& key) const;
  };
  struct KeyEqual {
    bool operator()(const Value& a, const Value& b) const;
  };
  struct Contents {
    std::vector<Entry> entries;
    std::unordered_map<Value, size_t, KeyHash, KeyEqual> positions;
  };

  Dict() : Container(sizeof(Dict)) {}
  ~Dict();

  const std::vector<Entry>& entries() const { return contents_.entries; }
  /// Null if the key is absent.
  const Value* find(const Value& key) const;
  void set(const Value& key, Value value);
  /// Whether the key was there.
  bool erase(const Value& key);
  void clear() { take_entries(); }
  /// Leaves it empty.
  std::vector<Entry> take_entries();
  /// To keep a copy of, or to put one back.
  Contents& contents() { return contents_; }

 private:
  Contents contents_;
};

}  // namespace penlight::impl
