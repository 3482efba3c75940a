#include "trainer.h"

#include <type_traits>

#include "gil.h"
#include "values.h"

namespace penlight::python {

Trainer::Trainer(penlight_module* module, const nb::list& options)
    : handle_(checked(without_gil(penlight_trainer_new), module, Values(options).data()[0])) {}

// The child of a fork lacks the module's threads, so freeing the module would wait for them for ever.
Trainer::~Trainer() {
  if (getpid() == process_) penlight_trainer_free(handle_);
}

template <class Function, class... Arguments>
nb::object Trainer::ask(Function function, Arguments... arguments) {
  const auto result = checked(without_gil(function), handle_, arguments...);
  if constexpr (std::is_pointer_v<decltype(result)>) {
    return to_python(Owned<penlight_value>(result).get());
  } else {
    return nb::none();
  }
}

void Trainer::define(nb::module_& module) {
  using Path = const nb::bytes&;
  using List = const nb::list&;
  nb::class_<Trainer>(module, "Trainer")
      .def("status", [](Trainer& self) { return self.ask(penlight_trainer_status); })
      .def("weights", [](Trainer& self) { return self.ask(penlight_trainer_weights); })
      .def("weight", [](Trainer& self, const char* name) { return self.ask(penlight_trainer_weight, name); })
      .def("set_weight",
           [](Trainer& self, const char* name, List value) {
             return self.ask(penlight_trainer_set_weight, name, Values(value).data()[0]);
           })
      .def("set_trainable", [](Trainer& self, const char* layer,
                               bool is_on) { return self.ask(penlight_trainer_set_trainable, layer, is_on); })
      .def("set_training", [](Trainer& self, const char* layer,
                              bool is_on) { return self.ask(penlight_trainer_set_training, layer, is_on); })
      .def("set_learning_rate",
           [](Trainer& self, double rate) { return self.ask(penlight_trainer_set_learning_rate, rate); })
      .def("run",
           [](Trainer& self, penlight_pass pass, List batch) {
             const Values values(batch);
             return self.ask(penlight_trainer_run, pass, values.data() + 1, values.size() - 1, values.data()[0]);
           })
      .def("gradient", [](Trainer& self, const char* name) { return self.ask(penlight_trainer_gradient, name); })
      .def("update", [](Trainer& self) { return self.ask(penlight_trainer_update); })
      .def("clear_gradients", [](Trainer& self) { return self.ask(penlight_trainer_clear_gradients); })
      .def("save_weights",
           [](Trainer& self, Path path) { return self.ask(penlight_trainer_save_weights, path.c_str()); })
      .def("load_weights",
           [](Trainer& self, Path path) { return self.ask(penlight_trainer_load_weights, path.c_str()); })
      .def("save_checkpoint",
           [](Trainer& self, Path path, List notes) {
             return self.ask(penlight_trainer_save_checkpoint, path.c_str(), Values(notes).data()[0]);
           })
      .def("load_checkpoint",
           [](Trainer& self, Path path) { return self.ask(penlight_trainer_load_checkpoint, path.c_str()); });
}

}  // namespace penlight::python
