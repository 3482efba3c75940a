#pragma once

#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/error.h"
#include "penlight/handles.h"

// What the functions of the C interface share. A `penlight_value` is never defined: its pointer is a Value's, so the
// items of a list are handles as they lie.

// NOLINTNEXTLINE(readability-identifier-naming): the name is the C interface's.
struct penlight_error {
  penlight_code code;
  std::string message;
};

namespace penlight::c {

/// Runs `body`. If that throws, reports the error and returns null or false.
template <class Body>
std::invoke_result_t<Body> reporting(penlight_error** error, const Body& body) noexcept {
  try {
    return body();
  } catch (...) {
    report_exception(error);
    return {};
  }
}

/// The error that a C function reported, which this frees.
Error take_error(penlight_error* error);

[[noreturn]] void refuse_null(const char* name);

template <class T>
T* not_null(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_null(name);
  return pointer;
}

/// An empty array may be null.
template <class T>
std::span<T> array_of(T* first, size_t count, const char* name) {
  return count == 0 ? std::span<T>() : std::span<T>(not_null(first, name), count);
}

inline const Value& value_of(const penlight_value* handle, const char* name = "value") {
  return *reinterpret_cast<const Value*>(not_null(handle, name));
}

/// A handle that lives as long as `value`.
inline const penlight_value* view_of(const Value& value) { return reinterpret_cast<const penlight_value*>(&value); }

std::vector<Value> values_of(const penlight_value* const* handles, size_t count, const char* name);

}  // namespace penlight::c
