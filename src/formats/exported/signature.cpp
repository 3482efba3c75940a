#include "formats/exported/signature.h"

namespace penlight::impl::exported {
namespace {

using Port = Signature::Port;
using Role = Port::Role;
using Held = Class::Field::Role;

Port port_of(const Json& spec, Choice argument) {
  const auto [tag, details] = choice_of(spec);
  const auto text = [&fields = *details](std::string_view key) { return fields[key].to_text(); };
  if (tag == "user_input" || tag == "user_output") return {Role::User, argument};
  if (tag == "constant_input") return {Role::User, argument, text("name")};
  if (tag == "parameter" || tag == "parameter_mutation")
    return {Role::Weight, argument, text("parameter_name"), Held::Parameter};
  if (tag == "buffer" || tag == "buffer_mutation") {
    const Json* persistent = details->find("persistent");
    return {Role::Weight, argument, text("buffer_name"),
            persistent == nullptr || persistent->to_bool() ? Held::Buffer : Held::Attribute};
  }
  if (tag == "tensor_constant") return {Role::Weight, argument, text("tensor_constant_name")};
  if (tag == "user_input_mutation") return {Role::Argument, argument, text("user_input_name")};
  if (tag == "token") return {Role::Token, argument};
  fail_with_hint(ErrorCode::Unsupported, "export the model's forward pass alone, with only tensors as its state",
                 "the graph has an input or output of the kind \"{}\", which is not supported", tag);
}

std::vector<Port> ports_of(const Json& specs, const Json& arguments) {
  require_valid(specs.items().size() == arguments.items().size(), "the model is damaged: it has {} {}, but {} {}",
                arguments.items().size(), arguments.key(), specs.items().size(), specs.key());
  std::vector<Port> ports;
  for (const Json& spec : specs.items()) ports.push_back(port_of(spec, choice_of(arguments.at(ports.size()))));
  return ports;
}

// PyTorch 2.1 has tables in place of specs, from the names of the graph's values to those of weights.
Port port_in_tables(const Json& value, std::initializer_list<const Json*> tables) {
  const Choice argument = choice_of(value);
  const std::string* name = name_of(argument);
  for (const Json* table : tables) {
    const Json* weight = name != nullptr ? table->find(*name) : nullptr;
    if (weight == nullptr) continue;
    return {Role::Weight, argument, weight->to_text(),
            table->key() == "inputs_to_parameters" ? Held::Parameter : Held::Buffer};
  }
  return {Role::User, argument};
}

// Without the names of the parameters, an argument that is one leaf has that of the graph's input.
std::vector<std::string> names_of_leaves(const Pytree& in_spec, const std::vector<Port>& inputs) {
  std::vector<std::string> leaves;
  for (const Port& input : inputs) {
    const std::string* name = name_of(input.argument);
    if (input.role == Role::User) leaves.push_back(name != nullptr ? *name : input.target);
  }
  std::vector<std::string> names;
  if (in_spec.children.empty()) return names;
  size_t leaf = 0;
  for (const Pytree& argument : in_spec.children[0].children) {
    const bool has_name = argument.kind == Pytree::Kind::Leaf && leaf < leaves.size() && !leaves[leaf].empty();
    names.push_back(has_name ? leaves[leaf] : fmt::format("arg{}", names.size()));
    leaf += argument.leaf_count();
  }
  return names;
}

}  // namespace

Signature::Signature(const Json& module) {
  const Json& graph = module["graph"];
  const Json& roles = module["signature"];
  if (const Json* input_specs = roles.find("input_specs")) {
    inputs = ports_of(*input_specs, graph["inputs"]);
    outputs = ports_of(roles["output_specs"], graph["outputs"]);
  } else {
    for (const Json& input : graph["inputs"].items()) {
      inputs.push_back(port_in_tables(input, {&roles["inputs_to_parameters"], &roles["inputs_to_buffers"]}));
    }
    // The new contents of buffers come first, and one of them may be a result too.
    const Json& mutated = roles["buffers_to_mutate"];
    for (const Json& output : graph["outputs"].items()) {
      outputs.push_back(outputs.size() < mutated.members().size() ? port_in_tables(output, {&mutated})
                                                                  : port_in_tables(output, {}));
    }
  }

  const Json* old_call = module.find("call_spec");
  const Json& call = old_call != nullptr ? *old_call : module["module_call_graph"].at(0)["signature"];
  in_spec = Pytree::parse(call["in_spec"].to_text());
  out_spec = Pytree::parse(call["out_spec"].to_text());
  if (const Json* given = call.find("forward_arg_names")) {
    for (const Json& name : given->items()) names.push_back(name.to_text());
  } else {
    names = names_of_leaves(in_spec, inputs);
  }
}

}  // namespace penlight::impl::exported
