#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "penlight/tasks/tokenizer.h"
#include "penlight/value.h"
#include "support/failure.h"

namespace penlight::tasks {

// From values to the C++ interface's types.
inline void convert(const Value& value, bool& to) { to = value.to_bool(); }
inline void convert(const Value& value, int64_t& to) { to = value.to_int(); }
inline void convert(const Value& value, uint64_t& to) { to = static_cast<uint64_t>(value.to_int()); }
inline void convert(const Value& value, std::string& to) { to = value.to_string(); }
inline void convert(const Value& value, double& to) {
  to = value.kind() == Value::Kind::Int ? static_cast<double>(value.to_int()) : value.to_float();
}

inline void convert(const Value& value, int32_t& to) {
  require(std::in_range<int32_t>(value.to_int()), value.to_int(), " is out of range");
  to = static_cast<int32_t>(value.to_int());
}

template <class T>
void convert(const Value& value, std::vector<T>& to) {
  for (const Value& item : value.items()) convert(item, to.emplace_back());
}

template <class T>
void convert(const Value& value, std::optional<T>& to) {
  convert(value, to.emplace());
}

/// A dict whose entries are taken one by one, so that a misspelt key is an error.
class Settings {
 public:
  explicit Settings(const Value& dict);

  /// `to` stays as it is if the entry is missing or None.
  template <class T>
  Settings& take(const char* name, T& to) {
    const Value value = remove(name);
    if (value.kind() != Value::Kind::None) guarded(name, [&] { convert(value, to); });
    return *this;
  }

  void require_all_taken() const;

 private:
  Value remove(const char* name);

  Value::Entries left_;
  std::string known_;
};

}  // namespace penlight::tasks
