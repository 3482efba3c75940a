#include "ops/tracked_call.h"

#include <algorithm>

#include "graph/history.h"
#include "graph/recorder.h"

namespace penlight::impl {
namespace {

// A loop may take a view of a view without end. Beyond this depth a view counts as its parent.
constexpr int kMaxAliasDepth = 64;

std::vector<Tensor> tensors_in(std::span<const Value> arguments) {
  std::vector<Tensor> tensors;
  for (const Value& argument : arguments) {
    for (const Value& item : argument.is_sequence() ? std::span(argument.items()) : std::span(&argument, 1)) {
      if (item.is_tensor()) tensors.push_back(item.to_tensor());
    }
  }
  return tensors;
}

Value with_tensors_changed(const Value& result, FunctionRef<Tensor(const Tensor&)> change) {
  if (result.is_tensor()) return change(result.to_tensor());
  if (!result.is_sequence()) return result;
  std::vector<Value> items = result.items();
  for (Value& item : items) {
    if (item.is_tensor()) item = change(item.to_tensor());
  }
  return result.kind() == Value::Kind::List ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

Value call_opaque(const Schema& schema, std::span<const Value> arguments, FunctionRef<Value()> call) {
  const std::vector<Tensor> inputs = tensors_in(arguments);
  if (std::ranges::none_of(inputs, is_tracked)) return call();
  const Value result = [&] {
    const GradMode untracked(false);
    return call();
  }();
  const auto failing = [&](const Tensor& x) {
    if (!is_floating(real_dtype(x.dtype()))) return x;
    return Recorder::current().tracker->derive(x, inputs, {}, no_gradient(schema.name));
  };
  for (size_t i = 0; i < schema.arguments.size(); ++i) {
    if (!schema.arguments[i].is_written) continue;
    for (const Tensor& written : tensors_in(arguments.subspan(i, 1))) {
      const Tensor whole =
          written.with_view(View::contiguous({written.storage()->numel()}), written.storage()->dtype());
      written.lineage() = failing(whole).lineage();
    }
  }
  return with_tensors_changed(result, failing);
}

}  // namespace

Value call_tracked(const Schema& schema, bool is_opaque, std::span<const Value> arguments, FunctionRef<Value()> call) {
  Recorder& recorder = Recorder::current();
  ++recorder.operator_calls;
  if (is_opaque) return call_opaque(schema, arguments, call);
  Value result = call();
  // Every operator that gives views takes them of its first argument.
  if (arguments.empty() || !arguments[0].is_tensor() || !requires_grad(arguments[0].to_tensor())) return result;
  const Tensor base = arguments[0].to_tensor();
  return with_tensors_changed(result, [&](const Tensor& x) {
    if (x.is(base) || &x.lineage() != &base.lineage()) return x;
    if (!recorder.grad_enabled) return x.detached();
    const int depth = base.alias() != nullptr ? base.alias()->depth + 1 : 0;
    return depth < kMaxAliasDepth ? x.with_alias(std::make_shared<const Alias>(Alias{base.alias(), depth})) : x;
  });
}

}  // namespace penlight::impl
