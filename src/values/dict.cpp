#include "values/dict.h"

namespace penlight::impl {

Dict::~Dict() {
  for (auto& [key, item] : take_entries()) {
    free_all({&key, 1});
    free_all({&item, 1});
  }
}

size_t Dict::KeyHash::operator()(const Value& key) const {
  if (key.kind() == Value::Kind::String) return std::hash<std::string>{}(key.to_text());
  if (key.is_number()) return std::hash<double>{}(key.to_scalar().to_double());
  return std::hash<const void*>{}(key.identity());
}

bool Dict::KeyEqual::operator()(const Value& a, const Value& b) const {
  if (a.kind() != b.kind()) return false;
  if (a.kind() == Value::Kind::String) return a.to_text() == b.to_text();
  if (a.kind() != Value::Kind::Complex) return a.is(b);
  return a.to_scalar().to_double() == b.to_scalar().to_double() && a.to_scalar().imag() == b.to_scalar().imag();
}

const Value* Dict::find(const Value& key) const {
  const auto found = contents_.positions.find(key);
  return found == contents_.positions.end() ? nullptr : &contents_.entries[found->second].second;
}

void Dict::set(const Value& key, Value value) {
  if (const auto found = contents_.positions.find(key); found != contents_.positions.end()) {
    contents_.entries[found->second].second = std::move(value);
    return;
  }
  if (contents_.entries.size() == contents_.entries.capacity()) {
    const size_t capacity = 2 * contents_.entries.size() + 1;
    charge.resize(sizeof(Dict) + capacity * 2 * sizeof(Entry));  // With the table.
    Entry entry(key, std::move(value));                          // The key may lie in the entries.
    contents_.entries.reserve(capacity);
    return set(entry.first, std::move(entry.second));
  }
  contents_.positions.emplace(key, contents_.entries.size());
  contents_.entries.emplace_back(key, std::move(value));
}

bool Dict::erase(const Value& key) {
  const auto found = contents_.positions.find(key);
  if (found == contents_.positions.end()) return false;
  const size_t position = found->second;
  contents_.positions.erase(found);
  contents_.entries.erase(contents_.entries.begin() + static_cast<ptrdiff_t>(position));
  for (auto& [other, later] : contents_.positions) {
    if (later > position) --later;
  }
  return true;
}

std::vector<Dict::Entry> Dict::take_entries() {
  contents_.positions.clear();
  return std::exchange(contents_.entries, {});
}

}  // namespace penlight::impl
