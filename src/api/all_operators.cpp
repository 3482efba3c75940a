#include "api/all_operators.h"

#include <mutex>

#include "ops/family.h"
#include "ops/layers/prepacked.h"
#include "ops/operators.h"
#include "ops/quantized/operators.h"
#include "program/builtins/builtins.h"

namespace penlight::impl {
namespace {

std::shared_mutex& registry_mutex() {
  static auto* const mutex = new std::shared_mutex;
  return *mutex;
}

Registry& the_registry() {
  // Never destroyed: another thread may still be in a call while the process exits.
  static Registry* const registry = [] {
    auto ops = std::make_unique<Registry>();
    if (kIsSelectiveBuild) ops->filter = is_selected;
    add_tensor_operators(*ops);
    add_quantized_operators(*ops);
    PENLIGHT_FAMILY(*ops, add_prepacked_operators);
    add_builtins(*ops);
    ops->filter = nullptr;  // An app may add any operator of its own.
    return ops.release();
  }();
  return *registry;
}

}  // namespace

const Registry& all_operators() { return the_registry(); }

std::shared_lock<std::shared_mutex> lock_operators() { return std::shared_lock(registry_mutex()); }

void extend_operators(FunctionRef<void(Registry&)> add) {
  const std::unique_lock lock(registry_mutex());
  add(the_registry());
}

}  // namespace penlight::impl
