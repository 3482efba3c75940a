// What the bindings get in a build without the tasks.

#include <cstddef>

#include "penlight/tasks/c_api.h"

namespace {

std::nullptr_t refuse(penlight_error** error) {
  constexpr const char* kMessage =
      "this Penlight was built without text generation, speech recognition and embeddings\n"
      "  hint: build it with PENLIGHT_BUILD_TASKS=ON, or in Gradle with penlightTasks=true";
  if (error != nullptr) *error = penlight_error_new(PENLIGHT_ERROR_UNSUPPORTED, kMessage);
  return nullptr;
}

}  // namespace

// NOLINTBEGIN(readability-named-parameter)
penlight_task* penlight_task_load(penlight_task_kind, const char*, const penlight_options*, const penlight_value*,
                                  penlight_error** error) {
  return refuse(error);
}

penlight_task* penlight_task_from_module(penlight_task_kind, penlight_module*, const penlight_value*,
                                         const penlight_value*, penlight_error** error) {
  return refuse(error);
}

penlight_task* penlight_task_new_session(penlight_task*, penlight_error** error) { return refuse(error); }

penlight_value* penlight_task_run(penlight_task*, const char*, const penlight_value*, const penlight_value*,
                                  penlight_listener, void*, const penlight_cancellation*, penlight_error** error) {
  return refuse(error);
}

void penlight_task_close(penlight_task*) {}

void penlight_task_free(penlight_task*) {}
// NOLINTEND(readability-named-parameter)
