#include <memory>

#include "api/c/handles.h"

namespace penlight::c {
namespace {

// The C codes are the C++ ones, counted from 1.
constexpr penlight_code code_of(ErrorCode code) { return static_cast<penlight_code>(code) + 1; }
static_assert(code_of(ErrorCode::Io) == PENLIGHT_ERROR_IO && code_of(ErrorCode::Device) == PENLIGHT_ERROR_DEVICE);

// For when there is no room for an error. Its text is short enough to need no allocation, and it is never freed.
penlight_error* out_of_memory() noexcept {
  static penlight_error error{PENLIGHT_ERROR_OUT_OF_MEMORY, "out of memory"};
  return &error;
}

}  // namespace

Error take_error(penlight_error* error) {
  const std::unique_ptr<penlight_error, decltype(&penlight_error_free)> owner(error, penlight_error_free);
  const bool is_known = error->code >= PENLIGHT_ERROR_IO && error->code <= PENLIGHT_ERROR_DEVICE;
  return {is_known ? static_cast<ErrorCode>(error->code - 1) : ErrorCode::Raised, error->message};
}

void refuse_null(const char* name) { impl::fail(ErrorCode::InvalidArgument, "{} must not be NULL", name); }

}  // namespace penlight::c

void penlight::report_exception(penlight_error** error) noexcept {
  if (error == nullptr) return;
  try {
    const Error current = impl::current_error();
    *error = penlight_error_new(c::code_of(current.code()), current.what());
  } catch (const std::bad_alloc&) {
    *error = c::out_of_memory();
  } catch (...) {
    *error = penlight_error_new(PENLIGHT_ERROR_INTERNAL, "internal error: an exception of an unknown type");
  }
}

penlight_error* penlight_error_new(penlight_code code, const char* message) {
  try {
    return new penlight_error{code, message != nullptr ? message : ""};
  } catch (const std::exception&) {
    return penlight::c::out_of_memory();
  }
}

penlight_code penlight_error_code(const penlight_error* error) { return error != nullptr ? error->code : 0; }

const char* penlight_error_message(const penlight_error* error) {
  return error != nullptr ? error->message.c_str() : nullptr;
}

void penlight_error_free(penlight_error* error) {
  if (error != penlight::c::out_of_memory()) delete error;
}
