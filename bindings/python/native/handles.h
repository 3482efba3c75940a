#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string_view>

#include "penlight/c_api.h"

// Ownership of the C interface's handles, and its errors as Python exceptions.

namespace penlight::python {

namespace nb = nanobind;

struct Free {
  void operator()(penlight_cancellation* handle) const { penlight_cancellation_free(handle); }
  void operator()(penlight_error* handle) const { penlight_error_free(handle); }
  void operator()(penlight_module* handle) const { penlight_module_free(handle); }
  void operator()(penlight_options* handle) const { penlight_options_free(handle); }
  void operator()(penlight_trainer* handle) const { penlight_trainer_free(handle); }
  void operator()(penlight_value* handle) const { penlight_value_free(handle); }
};

template <class Handle>
using Owned = std::unique_ptr<Handle, Free>;

/// Takes over a new reference from Python's C interface, where null means that an exception is set.
inline nb::object steal_or_throw(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

[[noreturn]] inline void throw_error(penlight_code code, std::string_view message) {
  // A message may quote a file, which need not be UTF-8.
  const nb::object text = steal_or_throw(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
  const nb::object exception = nb::module_::import_("penlight._errors").attr("error_for")(code, text);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

/// Frees `error`, and throws it.
[[noreturn]] inline void throw_error(penlight_error* error) {
  const Owned<penlight_error> owned(error);
  throw_error(penlight_error_code(error), penlight_error_message(error));
}

inline void throw_pending_signal() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

/// Calls a function of the C interface with all but its last argument, and throws its error.
template <class Function, class... Arguments>
auto checked(Function function, Arguments... arguments) {
  penlight_error* error = nullptr;
  const auto result = function(arguments..., &error);
  if (!result) throw_error(error);
  return result;
}

}  // namespace penlight::python
