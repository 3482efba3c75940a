#include "formats/torchscript/root_hooks.h"

#include <array>

#include "formats/torchscript/types.h"

namespace penlight::impl::torchscript {
namespace {

constexpr std::string_view kBefore = "__forward_pre_hooks__";
constexpr std::string_view kAfter = "__forward_hooks__";

std::vector<std::string> names_in(Definitions& definitions, const Class& owner, std::string_view list) {
  std::vector<std::string> names;
  if (const std::optional<Value> items = definitions.class_constant(owner, list)) {
    for (const Value& item : items->items()) names.push_back(item.to_text());
  }
  return names;
}

int32_t method_named(const Context& context, const Class& root, std::string_view name) {
  const int32_t index = context.definitions.find_method(root, name);
  require_valid(index >= 0, "the model has hooks, but no method {}", name);
  return index;
}

}  // namespace

std::vector<std::string> hook_names(Definitions& definitions, const Class& owner) {
  std::vector<std::string> names = names_in(definitions, owner, kBefore);
  for (std::string& name : names_in(definitions, owner, kAfter)) names.push_back(std::move(name));
  return names;
}

int32_t add_call_with_hooks(const Context& context, const Class& root) {
  if (hook_names(context.definitions, root).empty()) return -1;
  std::deque<Function>& functions = context.program.functions;
  const int32_t forward = method_named(context, root, "forward");
  const auto index = static_cast<int32_t>(functions.size());
  Function& function = functions.emplace_back();
  function.name = "__call__";
  function.parameters = functions[forward].parameters;
  function.result = functions[forward].result;

  FunctionBuilder builder(function);
  std::vector<Slot> parameters;
  parameters.reserve(function.parameters.size());
  for (int32_t i = 0; i < std::ssize(function.parameters); ++i) parameters.push_back(FunctionBuilder::parameter(i));
  const Slot self = parameters[0];
  const std::span<const Slot> inputs = std::span(parameters).subspan(1);

  // A hook that returns None changes nothing. One that runs before may return a lone input without its tuple.
  Slot tuple = builder.emit(OpCode::MakeTuple, inputs);
  for (const std::string& name : names_in(context.definitions, root, kBefore)) {
    const int32_t hook = method_named(context, root, name);
    const Slot result = builder.emit(OpCode::CallFunction, std::array{self, tuple}, hook);
    if (functions[hook].result.kind == Type::Kind::None) continue;
    tuple = is_tuple(functions[hook].result) ? result : builder.emit(OpCode::MakeTuple, {&result, 1});
  }
  builder.emit_into(inputs, OpCode::Unpack, {&tuple, 1});
  Slot output = builder.emit(OpCode::CallFunction, parameters, forward);
  for (const std::string& name : names_in(context.definitions, root, kAfter)) {
    const int32_t hook = method_named(context, root, name);
    const Slot result = builder.emit(OpCode::CallFunction, std::array{self, tuple, output}, hook);
    if (functions[hook].result.kind == Type::Kind::None) continue;
    output = result;
    function.result = functions[hook].result;
  }
  builder.emit_into({}, OpCode::Return, {&output, 1});
  builder.finish();
  return index;
}

}  // namespace penlight::impl::torchscript
