#include "values/dict.h"

namespace penlight::impl {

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
  const auto found = positions_.find(key);
  return found == positions_.end() ? nullptr : &entries_[found->second].second;
}

void Dict::set(const Value& key, Value value) {
  if (const auto found = positions_.find(key); found != positions_.end()) {
    entries_[found->second].second = std::move(value);
    return;
  }
  entries_.emplace_back(key, std::move(value));
  positions_.emplace(entries_.back().first, entries_.size() - 1);
}

bool Dict::erase(const Value& key) {
  const auto found = positions_.find(key);
  if (found == positions_.end()) return false;
  const size_t position = found->second;
  positions_.erase(found);
  entries_.erase(entries_.begin() + static_cast<ptrdiff_t>(position));
  for (auto& [other, later] : positions_) {
    if (later > position) --later;
  }
  return true;
}

void Dict::clear() {
  entries_.clear();
  positions_.clear();
}

}  // namespace penlight::impl
