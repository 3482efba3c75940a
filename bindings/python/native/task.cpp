#include "task.h"

#include <unistd.h>

#include <exception>

#include "gil.h"
#include "interrupt.h"
#include "options.h"
#include "penlight/tasks/c_api.h"
#include "values.h"

namespace penlight::python {
namespace {

// What the callback raises stops the call, and is raised again afterwards.
struct Listener {
  static void hear(void* context, const penlight_value* part) {
    auto& self = *static_cast<Listener*>(context);
    if (self.failure) return;
    self.gil->holding([&] {
      try {
        self.callback(to_python(part));
      } catch (const std::exception&) {
        self.failure = std::current_exception();
        penlight_cancel(self.cancellation);
      }
    });
  }

  nb::handle callback;
  penlight_cancellation* cancellation;
  ReleasedGil* gil = nullptr;
  std::exception_ptr failure = nullptr;
};

class Task {
 public:
  explicit Task(penlight_task* handle) : handle_(handle) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task() {
    // The child of a fork lacks the model's threads, so freeing it would wait for them for ever.
    if (getpid() == process_) penlight_task_free(handle_);
  }

  // `request` has the input and the settings.
  nb::object run(const char* method, const nb::list& request, nb::handle callback, const Cancellation& cancellation,
                 bool is_interruptible) {
    const Values values(request);
    const CancelOnInterrupt on_interrupt(is_interruptible ? cancellation.handle.get() : nullptr);
    throw_pending_signal();
    Listener listener{callback, cancellation.handle.get()};
    const penlight_listener hear = callback.is_none() ? nullptr : Listener::hear;
    penlight_error* error = nullptr;
    Owned<penlight_value> result;
    {
      ReleasedGil released;
      listener.gil = &released;
      result.reset(penlight_task_run(handle_, method, values.data()[0], values.data()[1], hear, &listener,
                                     listener.cancellation, &error));
    }
    Owned<penlight_error> failure(error);
    if (listener.failure) std::rethrow_exception(listener.failure);
    throw_pending_signal();
    if (!result) throw_error(failure.release());
    return to_python(result.get());
  }

  Task* new_session() { return new Task(checked(without_gil(penlight_task_new_session), handle_)); }

  void close() {
    if (getpid() == process_) without_gil(penlight_task_close)(handle_);
  }

 private:
  penlight_task* handle_;
  pid_t process_ = getpid();
};

Task* load_task(penlight_task_kind kind, const nb::bytes& path, const Options& options, const nb::list& settings) {
  return new Task(
      checked(without_gil(penlight_task_load), kind, path.c_str(), options.handle.get(), Values(settings).data()[0]));
}

}  // namespace

void define_task(nb::module_& module) {
  nb::class_<Task>(module, "Task")
      .def("run", &Task::run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("new_session", &Task::new_session)
      .def("close", &Task::close);
  module.def("load_task", load_task);
}

}  // namespace penlight::python
