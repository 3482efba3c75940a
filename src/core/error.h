#pragma once

#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>  // From this version on, the lighter header lacks fmt::format.
#endif

#include <string>
#include <string_view>

#include "penlight/error.h"

namespace penlight::impl {

template <class FormatString>
fmt::string_view text_of(const FormatString& format) {
#if FMT_VERSION >= 110000
  return format.get();
#else
  return format;
#endif
}

[[noreturn]] void throw_formatted(ErrorCode code, std::string_view hint, fmt::string_view cause, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<const Args&...> cause, const Args&... args) {
  throw_formatted(code, {}, text_of(cause), fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void fail_with_hint(ErrorCode code, std::string_view hint, fmt::format_string<const Args&...> cause,
                                 const Args&... args) {
  throw_formatted(code, hint, text_of(cause), fmt::make_format_args(args...));
}

/// Checks what a model or its caller passed in. Give only the reason: the interpreter adds the operator and the place.
template <class... Args>
void require(bool condition, fmt::format_string<const Args&...> cause, const Args&... args) {
  if (!condition) throw_formatted(ErrorCode::InvalidArgument, {}, text_of(cause), fmt::make_format_args(args...));
}

/// Checks what was read from a model file.
template <class... Args>
void require_valid(bool condition, fmt::format_string<const Args&...> cause, const Args&... args) {
  if (!condition) throw_formatted(ErrorCode::InvalidModel, {}, text_of(cause), fmt::make_format_args(args...));
}

/// Checks what only a bug in Penlight can break. Unlike `assert`, it stays in release builds and does not abort.
inline void ensure(bool condition, const char* what) {
  if (!condition) fail(ErrorCode::Internal, "internal error: {}", what);
}

/// The exception being handled, whatever its type, as an Error. Call it only inside a `catch`.
Error current_error();

/// Base of the formatters for types that have a `to_string` beside them.
struct FormatWithToString {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  template <class T>
  fmt::appender format(const T& value, fmt::format_context& context) const {
    // Not fmt::format_to: clang and GCC mangle its name differently, so clang can't link it from Debian's fmt 9.
    fmt::appender out = context.out();
    for (const char c : to_string(value)) *out++ = c;
    return out;
  }
};

}  // namespace penlight::impl
