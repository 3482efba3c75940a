#pragma once

#include "penlight/c_api.h"
#include "penlight/module.h"

// For C++ that takes or gives the C interface's handles, as the tasks' own C interface does.

namespace penlight {

/// Null gives the defaults.
PENLIGHT_API LoadOptions from_handle(const penlight_options* options);
/// Null gives none.
PENLIGHT_API std::optional<Cancellation> from_handle(const penlight_cancellation* cancellation);
/// Null gives None.
PENLIGHT_API Value from_handle(const penlight_value* value);
/// The result keeps the model alive through a close.
PENLIGHT_API Module from_handle(penlight_module* module);

/// For the caller to free.
PENLIGHT_API penlight_value* to_handle(Value value);

/// Hands over the exception being handled, as a function of the C interface does. Call it only inside a `catch`.
PENLIGHT_API void report_exception(penlight_error** error) noexcept;

}  // namespace penlight
