#include "api/all_operators.h"

#include "ops/layers/prepacked.h"
#include "ops/operators.h"
#include "ops/quantized/operators.h"
#include "program/builtins/builtins.h"

namespace penlight::impl {

const Registry& all_operators() {
  // Never destroyed: another thread may still be in a call while the process exits.
  static const Registry* const registry = [] {
    auto ops = std::make_unique<Registry>();
    add_tensor_operators(*ops);
    add_quantized_operators(*ops);
    add_prepacked_operators(*ops);
    add_builtins(*ops);
    return ops.release();
  }();
  return *registry;
}

}  // namespace penlight::impl
