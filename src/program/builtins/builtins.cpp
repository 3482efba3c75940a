#include "program/builtins/builtins.h"

namespace penlight::impl {

void add_builtins(Registry& /*ops*/) {}

}  // namespace penlight::impl
