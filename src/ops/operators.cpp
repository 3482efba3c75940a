#include "ops/operators.h"

namespace penlight::impl {

void add_tensor_operators(Registry& /*ops*/) {}

}  // namespace penlight::impl
