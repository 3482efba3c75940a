#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <sstream>
#include <utility>
#include <vector>

#include "penlight/libtorch/error.h"

namespace penlight {
namespace libtorch {

/// Copies share their items.
template <class T>
class List {
 public:
  List() : List(std::vector<T>()) {}
  List(std::initializer_list<T> items) : List(std::vector<T>(items)) {}
  explicit List(std::vector<T> items) : items_(std::make_shared<std::vector<T>>(std::move(items))) {}

  size_t size() const { return items_->size(); }
  bool empty() const { return items_->empty(); }
  auto begin() const { return items_->cbegin(); }
  auto end() const { return items_->cend(); }
  T get(size_t index) const { return (*items_)[detail::checked_index(index, size())]; }
  T operator[](size_t index) const { return get(index); }
  std::vector<T> vec() const { return *items_; }
  void push_back(T item) const { items_->push_back(std::move(item)); }

 private:
  std::shared_ptr<std::vector<T>> items_;
};

/// Copies share their entries, which keep their order.
template <class Key, class Value>
class Dict {
 public:
  class Entry {
   public:
    // NOLINTNEXTLINE(performance-unnecessary-value-param): they are moved.
    Entry(Key key, Value value) : key_(std::move(key)), value_(std::move(value)) {}

    const Key& key() const { return key_; }
    const Value& value() const { return value_; }

   private:
    Key key_;
    Value value_;
  };

  Dict() : Dict(std::vector<Entry>()) {}
  /// The keys must differ.
  explicit Dict(std::vector<Entry> entries) : entries_(std::make_shared<std::vector<Entry>>(std::move(entries))) {}

  size_t size() const { return entries_->size(); }
  bool empty() const { return entries_->empty(); }
  auto begin() const { return entries_->cbegin(); }
  auto end() const { return entries_->cend(); }

  auto find(const Key& key) const {
    return std::find_if(begin(), end(), [&](const Entry& entry) { return entry.key() == key; });
  }

  bool contains(const Key& key) const { return find(key) != end(); }

  Value at(const Key& key) const {
    const auto found = find(key);
    if (found != end()) return found->value();
    std::ostringstream message;
    message << key << " is not among the keys [";
    for (const Entry& entry : *entries_) message << (&entry == entries_->data() ? "" : ", ") << entry.key();
    throw Error(message.str() + "]");
  }

  /// Leaves the entry alone if there is one.
  void insert(Key key, Value value) const {
    if (!contains(key)) entries_->emplace_back(std::move(key), std::move(value));
  }

 private:
  std::shared_ptr<std::vector<Entry>> entries_;
};

}  // namespace libtorch
}  // namespace penlight
