#include "c/settings.h"

#include <algorithm>

namespace penlight::tasks {

Settings::Settings(const Value& dict) : left_(dict.kind() == Value::Kind::None ? Value::Entries() : dict.entries()) {}

Value Settings::remove(const char* name) {
  known_ += joined(known_.empty() ? "" : ", ", name);
  const auto found = std::ranges::find_if(left_, [&](const auto& entry) { return entry.first.to_string() == name; });
  if (found == left_.end()) return {};
  Value value = found->second;
  left_.erase(found);
  return value;
}

void Settings::require_all_taken() const {
  if (left_.empty()) return;
  fail(ErrorCode::InvalidArgument, "there is no setting ", left_[0].first.to_string(), " here; there are ",
       known_.empty() ? "none" : known_);
}

}  // namespace penlight::tasks
