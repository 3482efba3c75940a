#pragma once

#include "handles.h"

namespace penlight::python {

void define_task(nb::module_& module);

}  // namespace penlight::python
