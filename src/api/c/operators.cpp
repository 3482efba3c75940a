#include <memory>

#include "api/c/handles.h"
#include "penlight/operator.h"

using namespace penlight;
using namespace penlight::c;

namespace {

Value call_c(penlight_operator function, void* context, const std::vector<Value>& arguments) {
  std::vector<const penlight_value*> handles;
  handles.reserve(arguments.size());
  for (const Value& argument : arguments) handles.push_back(view_of(argument));
  penlight_error* error = nullptr;
  const std::unique_ptr<penlight_value, decltype(&penlight_value_free)> result(
      function(context, handles.data(), handles.size(), &error), penlight_value_free);
  if (result) {
    penlight_error_free(error);  // From a step that the operator recovered from.
    return value_of(result.get());
  }
  if (error == nullptr) impl::fail(ErrorCode::Raised, "the operator returned NULL without an error");
  throw take_error(error);
}

}  // namespace

bool penlight_register_operator(const char* schema, penlight_operator function, void* context, penlight_error** error) {
  return reporting(error, [&] {
    not_null(function, "function");
    register_operator(not_null(schema, "schema"), [function, context](const std::vector<Value>& arguments) {
      return call_c(function, context, arguments);
    });
    return true;
  });
}
