#pragma once

#include <unistd.h>

#include "handles.h"

namespace penlight::python {

/// Where a method takes a list, that holds its one value, or the target and then the arguments.
class Trainer {
 public:
  Trainer(penlight_module* module, const nb::list& options);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  static void define(nb::module_& module);

 private:
  template <class Function, class... Arguments>
  nb::object ask(Function function, Arguments... arguments);

  penlight_trainer* handle_;
  pid_t process_ = getpid();
};

}  // namespace penlight::python
