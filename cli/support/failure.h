#pragma once

#include <fmt/format.h>

#include <string_view>

#include "penlight/error.h"

namespace penlight::cli {

/// Refuses an input. The exit status will be 1.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> cause, const Args&... args) {
  throw Error(ErrorCode::InvalidArgument, fmt::format(cause, args...));
}

template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> cause, const Args&... args) {
  if (!condition) fail<Args...>(cause, args...);
}

/// The same error with a message that starts with `subject`, such as a file's path.
inline Error about(std::string_view subject, const Error& error) {
  return {error.code(), fmt::format("{}: {}", subject, error.cause()), error.place(), error.hint()};
}

/// Returns what `work` returns. If that fails, the error is about `subject`.
template <class Work>
auto concerning(std::string_view subject, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw about(subject, error);
  }
}

}  // namespace penlight::cli
