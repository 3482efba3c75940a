#include <nanobind/stl/optional.h>
#include <unistd.h>

#include "arrays.h"
#include "gil.h"
#include "interrupt.h"
#include "options.h"
#include "task.h"
#include "trainer.h"
#include "values.h"

// penlight._native, which `_native.pyi` describes. The package checks arguments before they get here.

namespace penlight::python {
namespace {

class Module {
 public:
  explicit Module(penlight_module* handle, pid_t process = getpid()) : handle_(handle), process_(process) {}
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() {
    if (!is_inherited()) penlight_module_free(handle_);
  }

  nb::object call(const char* method, const nb::list& arguments, const Cancellation& cancellation,
                  bool is_interruptible) {
    const Values values(arguments);
    return run(method, {values.data(), values.size()}, cancellation, is_interruptible);
  }

  nb::object call_plainly(const char* method, const nb::tuple& arguments, bool is_interruptible) {
    const PlainArrays arrays(arguments);
    return arrays.values().empty() ? nb::not_implemented() : run(method, arrays.values(), {}, is_interruptible);
  }

  nb::object info() { return ask(penlight_module_info); }

  nb::object device_status() { return ask(penlight_module_device_status); }

  nb::object check_device(const char* method, const nb::list& arguments, double tolerance) {
    const Values values(arguments);
    return ask(penlight_module_check_device, method, values.data(), values.size(), tolerance);
  }

  nb::object pipeline_cache() { return ask(penlight_module_pipeline_cache); }

  Module* new_session() { return new Module(checked(without_gil(penlight_module_new_session), open()), process_); }
  Module* fork() { return new Module(checked(without_gil(penlight_module_fork), open()), process_); }
  void reset() { checked(without_gil(penlight_module_reset), open()); }

  void seed(uint64_t seed) { checked(without_gil(penlight_module_seed), open(), seed); }

  void release_memory() { checked(without_gil(penlight_module_release_memory), open()); }

  void close() {
    is_closed_ = true;
    if (!is_inherited()) without_gil(penlight_module_close)(handle_);
  }

  Trainer* trainer(const nb::list& options) { return new Trainer(open(), options); }

  bool is_closed() const { return is_closed_; }

 private:
  nb::object run(const char* method, std::span<const penlight_value* const> values, const Cancellation& cancellation,
                 bool is_interruptible) {
    const CancelOnInterrupt on_interrupt(is_interruptible ? cancellation.handle.get() : nullptr);
    throw_pending_signal();
    penlight_error* error = nullptr;
    const Owned<penlight_value> result(
        without_gil(penlight_call)(open(), method, values.data(), values.size(), cancellation.handle.get(), &error));
    if (result) return to_python(result.get());
    Owned<penlight_error> failure(error);
    throw_pending_signal();
    throw_error(failure.release());
  }

  template <class Function, class... Arguments>
  nb::object ask(Function function, Arguments... arguments) {
    return to_python(Owned<penlight_value>(checked(without_gil(function), open(), arguments...)).get());
  }

  penlight_module* open() const {
    if (is_closed_) throw_error(PENLIGHT_ERROR_CLOSED, "the module is closed");
    return handle_;
  }

  /// The child of a fork lacks the module's threads, so freeing the module would wait for them for ever.
  bool is_inherited() const { return getpid() != process_; }

  penlight_module* handle_;
  pid_t process_;
  bool is_closed_ = false;
};

Module* load(const nb::bytes& path, const Options& options) {
  return new Module(checked(without_gil(penlight_load), path.c_str(), options.handle.get()));
}

Module* load_bytes(const nb::ndarray<const uint8_t, nb::c_contig, nb::device::cpu>& bytes, const Options& options) {
  return new Module(checked(without_gil(penlight_load_bytes), bytes.data(), bytes.size(), options.handle.get()));
}

void define(nb::module_& module) {
  // What a daemon thread still holds at exit is no leak.
  nb::set_leak_warnings(false);

  nb::class_<Tensor>(module, "Tensor")
      .def(nb::init<Array, bool, bool>())
      .def("quantize", &Tensor::quantize)
      .def("require_grad", &Tensor::require_grad);
  Trainer::define(module);
  define_task(module);
  nb::class_<Cancellation>(module, "Cancellation").def(nb::init<>()).def("cancel", [](const Cancellation& self) {
    penlight_cancel(self.handle.get());
  });
  nb::class_<Options>(module, "Options")
      .def(nb::init<int32_t, penlight_device, const nb::list&, std::optional<size_t>, bool, bool, const nb::bytes&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("set_limit", &Options::set_limit)
      .def("set_quantize", &Options::set_quantize)
      .def("set_map_files", &Options::set_map_files)
      .def("set_verify_checksums", &Options::set_verify_checksums)
      .def("set_eval", &Options::set_eval)
      .def("set_float16_arithmetic", &Options::set_float16_arithmetic)
      .def("set_flat_arguments", &Options::set_flat_arguments);
  nb::class_<Module>(module, "Module")
      .def("call", &Module::call)
      .def("call_plainly", &Module::call_plainly)
      .def("info", &Module::info)
      .def("device_status", &Module::device_status)
      .def("check_device", &Module::check_device)
      .def("pipeline_cache", &Module::pipeline_cache)
      .def("new_session", &Module::new_session)
      .def("fork", &Module::fork)
      .def("reset", &Module::reset)
      .def("seed", &Module::seed)
      .def("release_memory", &Module::release_memory)
      .def("trainer", &Module::trainer)
      .def("close", &Module::close)
      .def("is_closed", &Module::is_closed);
  module.def("load", load).def("load_bytes", load_bytes).def("from_dlpack", from_dlpack);
  module.def("version", penlight_version);
}

}  // namespace
}  // namespace penlight::python

NB_MODULE(_native, module) { penlight::python::define(module); }
