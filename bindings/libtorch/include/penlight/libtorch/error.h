#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

#include "penlight/c_api.h"

namespace penlight {
namespace libtorch {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  std::string msg() const { return what(); }
  const char* what_without_backtrace() const noexcept { return what(); }
};

namespace detail {

using Handle = std::shared_ptr<penlight_value>;

/// Calls a function of the C interface that can fail, and throws its error.
template <class Function, class... Arguments>
auto checked(Function function, Arguments... arguments) {
  penlight_error* error = nullptr;
  const auto result = function(arguments..., &error);
  if (result) return result;
  const std::unique_ptr<penlight_error, void (*)(penlight_error*)> owner(error, penlight_error_free);
  throw Error(penlight_error_message(error));
}

/// The same for a function that returns a new value.
template <class Function, class... Arguments>
Handle make(Function function, Arguments... arguments) {
  return Handle(checked(function, arguments...), penlight_value_free);
}

inline std::string text_of(const penlight_value* value) {
  size_t size = 0;
  const char* text = checked(penlight_to_string, value, &size);
  return {text, size};
}

inline std::string describe(const penlight_value* value) { return text_of(make(penlight_value_describe, value).get()); }

inline size_t checked_index(size_t index, size_t size) {
  if (index < size) return index;
  throw Error("index " + std::to_string(index) + " is out of range for " + std::to_string(size) + " items");
}

}  // namespace detail
}  // namespace libtorch
}  // namespace penlight
