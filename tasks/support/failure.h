#pragma once

#include <concepts>
#include <new>
#include <string>
#include <string_view>

#include "penlight/error.h"

namespace penlight::tasks {

inline void append_part(std::string& text, std::string_view part) { text += part; }
template <std::integral T>
void append_part(std::string& text, T number) {
  text += std::to_string(number);
}

/// Strings and integers, one after another.
template <class... Parts>
std::string joined(const Parts&... parts) {
  std::string text;
  (append_part(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn]] void fail(ErrorCode code, const Parts&... parts) {
  throw Error(code, joined(parts...));
}

/// Of what the app gave.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorCode::InvalidArgument, parts...);
}

/// Of what a model's file holds.
template <class... Parts>
void require_valid(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorCode::InvalidModel, parts...);
}

/// Returns what `work` returns. An error's message then names `subject`, such as a file's path, which may be empty.
template <class Work>
auto guarded(std::string_view subject, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.cause().find(subject) != std::string::npos) throw;
    throw Error(error.code(), joined(subject, ": ", error.cause()), error.place(), error.hint());
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::OutOfMemory, "out of memory");
  }
}

}  // namespace penlight::tasks
