#include "runtime/all_operators.h"

#include <mutex>

#include "autograd/operators.h"
#include "autograd/tracker.h"
#include "ops/family.h"
#include "ops/layers/prepacked.h"
#include "ops/operators.h"
#include "ops/quantized/operators.h"
#include "program/builtins/builtins.h"

namespace penlight::impl {
namespace {

#ifdef PENLIGHT_WITHOUT_AUTOGRAD
constexpr bool kHasAutograd = false;
#else
constexpr bool kHasAutograd = is_selected("add_autograd");
#endif

std::shared_mutex& registry_mutex() {
  static auto* const mutex = new std::shared_mutex;
  return *mutex;
}

Registry& the_registry() {
  // Never destroyed: another thread may still be in a call while the process exits.
  static Registry* const registry = [] {
    auto ops = std::make_unique<Registry>();
    if (kIsSelectiveBuild) ops->filter = is_selected;
    ops->defers = true;
    add_tensor_operators(*ops);
    add_quantized_operators(*ops);
    PENLIGHT_FAMILY(*ops, add_prepacked_operators);
    if constexpr (kHasAutograd) ops->add_family("add_autograd", add_autograd);
    add_builtins(*ops);
    ops->filter = nullptr;  // An app may add any operator of its own.
    ops->defers = false;
    return ops.release();
  }();
  return *registry;
}

}  // namespace

const Registry& all_operators() { return the_registry(); }

const Tracker* tracker_for([[maybe_unused]] const Program& program) {
  if constexpr (kHasAutograd) {
    if (program.operators.contains("aten::backward") || program.operators.contains("aten::grad"))
      return &autograd::tracker();
  }
  return nullptr;
}

std::shared_lock<std::shared_mutex> lock_operators() { return std::shared_lock(registry_mutex()); }

void extend_operators(FunctionRef<void(Registry&)> add) {
  const std::unique_lock lock(registry_mutex());
  add(the_registry());
}

}  // namespace penlight::impl
