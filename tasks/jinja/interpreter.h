#pragma once

#include "jinja/value.h"

namespace penlight::tasks::jinja {

/// `variables` has the template's by their names.
MarkedText render_template(const Node& root, Heap& heap, const Dict& variables);

}  // namespace penlight::tasks::jinja
