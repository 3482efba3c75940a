#include "formats/exported/graph_compiler.h"

#include <algorithm>
#include <array>

#include "formats/missing_operator.h"

namespace penlight::impl::exported {
namespace {

constexpr std::string_view kOperatorPrefix = "torch.ops.";
constexpr std::string_view kHigherOrderPrefix = "torch.ops.higher_order.";

// What autocast runs in 16 bits, by the start of the name.
constexpr auto kAutocastDown = std::to_array<std::string_view>(
    {"aten::conv", "aten::_conv", "aten::linear", "aten::matmul", "aten::mm", "aten::bmm", "aten::mv", "aten::addm",
     "aten::addbmm", "aten::baddbmm", "aten::einsum", "aten::prelu", "aten::scaled_dot_product_attention"});

std::vector<Choice> spread_outputs(const Json& node) {
  std::vector<Choice> outputs;
  for (const Json& output : node["outputs"].items()) {
    for (const Choice& item : items_of(choice_of(output))) outputs.push_back(item);
  }
  return outputs;
}

std::string_view next_word(std::string_view& dotted) {
  const std::string_view word = dotted.substr(0, dotted.find('.'));
  dotted.remove_prefix(std::min(word.size() + 1, dotted.size()));
  return word;
}

const Type& without_optional(const Type& type) { return type.kind == Type::Kind::Optional ? type.arguments[0] : type; }

}  // namespace

std::vector<Slot> GraphCompiler::compile(std::span<const Slot> inputs) {
  const Nodes declared = graph_["inputs"].items();
  require_valid(declared.size() == inputs.size(), "the model is damaged: a graph takes {} inputs, but is given {}",
                declared.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) define(choice_of(declared[i]), inputs[i]);
  for (const Json& node : graph_["nodes"].items()) compile_node(node);
  require_valid(batch_loops_.empty(), "the model is damaged: a vmap does not end");
  Slots outputs;
  for (const Json& output : graph_["outputs"].items()) {
    for (const Choice& item : items_of(choice_of(output))) outputs.push_back(operand(item));
  }
  return outputs;
}

Slot GraphCompiler::value_named(std::string_view name) const {
  const auto found = values_.find(name);
  require_valid(found != values_.end(), "the model is damaged: its graph uses {} without defining it", name);
  return found->second;
}

void GraphCompiler::compile_node(const Json& node) {
  position_ = context_.places.add(node["metadata"]);
  code_.set_position(position_);
  std::string_view target = node["target"].to_text();
  // PyTorch 2.4 names some by their Python module.
  if (target.starts_with("torch._higher_order_ops."))
    return call_higher_order(target.substr(target.rfind('.') + 1), node);
  if (target.starts_with("torch._functorch.")) return call_functorch(target, node);
  if (!target.starts_with(kOperatorPrefix)) return call_arithmetic(target, node);
  if (target.starts_with(kHigherOrderPrefix)) {
    target.remove_prefix(kHigherOrderPrefix.size());
    return call_higher_order(next_word(target), node);
  }
  call_operator(target, node, node["inputs"].items(), node["outputs"].items());
}

const Operator* GraphCompiler::find_operator(std::string_view target, std::string& name) const {
  // It is "torch.ops.space.name.overload".
  if (target.starts_with(kOperatorPrefix)) target.remove_prefix(kOperatorPrefix.size());
  const std::string_view space = next_word(target);
  name = fmt::format("{}::{}", space, next_word(target));
  return code_.registry().find(name, target == "default" ? "" : target);
}

void GraphCompiler::call_operator(std::string_view target, const Json& node, Nodes inputs, Nodes outputs,
                                  const NamedSlots& written) {
  std::string name;
  const Operator* op = find_operator(target, name);
  if (name == "export::access_subclass_inner_tensor" && inputs.size() == 2 && outputs.size() == 1) {
    const std::string& attribute = choice_of(inputs[1]["arg"]).value->to_text();
    return define(choice_of(outputs[0]),
                  context_.subclasses.inner_tensor(code_, operand(choice_of(inputs[0]["arg"])), attribute));
  }
  if (op == nullptr) {
    const std::string detail = fmt::format(" in its overload {}", target.substr(target.rfind('.') + 1));
    return refuse_missing(node, name, code_.registry().overloads(name).empty() ? "" : detail);
  }
  Slots arguments;
  try {
    arguments = bind_arguments(*op, node, inputs, written);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    return refuse_missing(node, name, " as it is used here: " + error.cause());
  }
  context_.program.operators.try_emplace(name, true);

  // Export turns `reshape` into `view` if the example's strides allow that, and a caller's may not.
  const bool is_view = (name == "aten::view" || name == "aten::_unsafe_view") && op->schema().overload.empty();
  const Slot result = is_view ? code_.builtin("aten::reshape", arguments) : code_.call(*op, arguments);

  Slots results(outputs.size(), result);
  if (op->schema().result.kind == Type::Kind::Tuple) {
    results = code_.registers(outputs.size());
    code_.emit_into(results, OpCode::Unpack, {&result, 1});
  }
  for (size_t i = 0; i < outputs.size(); ++i) define(choice_of(outputs[i]), results[i]);
}

GraphCompiler::Slots GraphCompiler::bind_arguments(const Operator& op, const Json& node, Nodes inputs,
                                                   const NamedSlots& written) {
  const std::vector<Argument>& parameters = op.schema().arguments;
  std::vector<std::optional<Slot>> bound(parameters.size());
  for (const Json& input : inputs) {
    const std::string& name = input["name"].to_text();
    if (!written.empty() && name.starts_with('_')) continue;
    // Under a higher-order operator, the positional ones have no names.
    const auto index =
        static_cast<size_t>(name.empty() ? &input - inputs.data()
                                         : std::ranges::find(parameters, name, &Argument::name) - parameters.begin());
    if (index >= parameters.size()) fail(ErrorCode::Unsupported, "it has no argument {}", name);
    const Choice given = choice_of(input["arg"]);
    if (parameters[index].is_written) require_own_in_batch_loop(given);
    const Slot slot = argument_for(op, index, given);
    context_.subclasses.require_plain(slot);
    bound[index] = autocasts_ ? autocast(op, node, given, slot) : slot;
  }
  Slots arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::optional<Value>& default_value = parameters[i].default_value;
    if (const auto found = written.find(parameters[i].name); found != written.end()) bound[i] = found->second;
    if (!bound[i] && !default_value) fail(ErrorCode::Unsupported, "it needs the argument {}", parameters[i].name);
    arguments.push_back(bound[i] ? *bound[i] : code_.constant(default_value.value_or(Value())));
  }
  return arguments;
}

// The graph has what Python was given, without the conversions that PyTorch makes on the way to an operator.
Slot GraphCompiler::argument_for(const Operator& op, size_t index, Choice given) {
  using Kind = Type::Kind;
  const Slot slot = operand(given);
  const Kind kind = type_of(given).kind;
  if (kind != Kind::Bool && kind != Kind::Int && kind != Kind::Float && given.tag != "as_complex") return slot;
  const Argument& parameter = op.schema().arguments[index];
  switch (without_optional(parameter.type).kind) {
    case Kind::Tensor: return op.takes_number_at(index) ? slot : code_.builtin("prim::NumToTensor.Scalar", {slot});
    case Kind::List: return code_.emit(OpCode::MakeList, Slots(std::max(parameter.fixed_size, 1), slot));
    case Kind::Bool: return kind == Kind::Bool ? slot : code_.builtin("aten::Bool.Scalar", {slot});
    case Kind::Int:
    case Kind::Float: return kind == Kind::Bool ? code_.builtin("aten::Int.Scalar", {slot}) : slot;
    default: return slot;
  }
}

// The casts are not in the graph, but the dtype that each node gave is.
Slot GraphCompiler::autocast(const Operator& op, const Json& node, Choice given, Slot slot) {
  const std::vector<Choice> outputs = spread_outputs(node);
  if (given.tag != "as_tensor" || outputs.empty() || outputs[0].tag != "as_tensor") return slot;
  const DType from = dtype_of(tensor_meta(graph_, *name_of(given))["dtype"]);
  const DType to = dtype_of(tensor_meta(graph_, *name_of(outputs[0]))["dtype"]);
  const bool runs_in_half =
      std::ranges::any_of(kAutocastDown, [&](std::string_view start) { return op.schema().name.starts_with(start); });
  const bool is_cast = to == DType::Float32 ? is_half(from) : runs_in_half && is_half(to) && is_floating(from);
  return is_cast ? code_.builtin("aten::to.dtype", {slot, code_.constant(static_cast<int64_t>(to))}) : slot;
}

// Such as "_operator.floordiv" or "torch.sym_max".
void GraphCompiler::call_arithmetic(std::string_view target, const Json& node) {
  const size_t dot = target.rfind('.');
  const std::string_view module = target.substr(0, dot);
  const std::vector<Choice> outputs = spread_outputs(node);
  std::optional<Slot> result;
  if ((module == "_operator" || module == "torch" || module == "math") && outputs.size() == 1 &&
      outputs[0].tag != "as_tensor") {
    result = code_.arithmetic(target.substr(dot + 1), spread(node["inputs"].items()), type_of(outputs[0]).kind);
  }
  if (!result) return refuse_missing(node, std::string(target));
  define(outputs[0], *result);
}

void GraphCompiler::refuse_missing(const Json& node, const std::string& name, std::string_view detail) {
  context_.program.operators[name] = false;
  code_.fail(missing_operator_error(name, detail));
  define_spread(node, code_.registers(spread_outputs(node).size()));
}

Slot GraphCompiler::operand(Choice argument) {
  if (const std::string* name = name_of(argument)) return value_named(*name);
  if (!is_list(argument)) return code_.constant(literal_of(argument));
  const std::vector<Choice> items = items_of(argument);
  if (std::ranges::all_of(items, [](Choice item) { return name_of(item) == nullptr; })) {
    std::vector<Value> literals(items.size());
    std::ranges::transform(items, literals.begin(), literal_of);
    return code_.constant(Value::list(std::move(literals)));
  }
  Slots slots;
  for (const Choice& item : items) slots.push_back(operand(item));
  return code_.emit(OpCode::MakeList, slots);
}

GraphCompiler::Slots GraphCompiler::spread(Nodes arguments) {
  Slots slots;
  for (const Json& argument : arguments) {
    for (const Choice& item : items_of(choice_of(argument["arg"]))) slots.push_back(operand(item));
  }
  return slots;
}

void GraphCompiler::define(Choice output, Slot slot) {
  if (const std::string* name = name_of(output)) values_.insert_or_assign(*name, slot);
  if (!is_list(output)) return;
  const std::vector<Choice> items = items_of(output);
  const Slots slots = code_.registers(items.size());
  code_.emit_into(slots, OpCode::Unpack, {&slot, 1});
  for (size_t i = 0; i < items.size(); ++i) define(items[i], slots[i]);
}

void GraphCompiler::define_spread(const Json& node, std::span<const Slot> slots) {
  const std::vector<Choice> outputs = spread_outputs(node);
  // A graph without results is recorded as giving None, or nothing.
  if (std::ranges::all_of(outputs, [](Choice output) { return output.tag == "as_none"; })) return;
  require_valid(outputs.size() == slots.size(), "the model is damaged: {} gives {} values where {} are needed",
                node["target"].to_text(), slots.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) define(outputs[i], slots[i]);
}

}  // namespace penlight::impl::exported
