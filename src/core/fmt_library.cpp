// fmt's own functions, compiled once from its headers so that Penlight needs no fmt library at run time.

#ifndef FMT_HEADER_ONLY

// No message has a long double or follows the locale.
#define FMT_USE_LONG_DOUBLE 0
#define FMT_STATIC_THOUSANDS_SEPARATOR ','

#include <fmt/format-inl.h>

// fmt's header declares these as instantiated elsewhere.
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;

#endif
