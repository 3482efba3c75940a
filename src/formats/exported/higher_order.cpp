// The operators that take graphs or operators: control flow, the regions of a `with` statement, and side effects.

#include <array>

#include "formats/exported/graph_compiler.h"

namespace penlight::impl::exported {
namespace {

const Json& graph_in(const Json& argument) { return (*choice_of(argument["arg"]).value)["graph"]; }

std::vector<Slot> joined(std::vector<Slot> first, const std::vector<Slot>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

void GraphCompiler::call_higher_order(std::string_view name, const Json& node) {
  const Nodes arguments = node["inputs"].items();
  const size_t count = arguments.size();
  const auto list_at = [&](size_t index) { return spread(arguments.subspan(index, 1)); };
  const auto choice_at = [&](size_t index) { return choice_of(arguments[index]["arg"]); };
  const std::string full_name = fmt::format("higher_order::{}", name);
  if (name == "with_effects" && count >= 2 && choice_at(1).tag == "as_operator") return call_with_effects(node);
  if (name.starts_with("auto_functionalized") && count >= 1 && choice_at(0).tag == "as_operator")
    return call_functionalized(node, name.ends_with("_v2"));
  Slots results;
  if (name == "cond" && count == 4) {
    results = cond(arguments);
  } else if (name == "while_loop" && count == 4) {
    results = while_loop(arguments);
  } else if (name == "scan" && count == 4) {
    const Slots initial = list_at(1);
    const Slots scanned = list_at(2);
    results = scan(arguments[0], initial, scanned, list_at(3));
  } else if (name == "map_impl" && count == 3 && is_list(choice_at(1))) {
    const Slots mapped = list_at(1);
    results = scan(arguments[0], {}, mapped, list_at(2));
  } else if (name == "wrap_with_set_grad_enabled" && count >= 2) {
    const Slot before = code_.builtin("aten::is_grad_enabled", {});
    code_.builtin("aten::set_grad_enabled", {code_.constant(choice_at(0).value->to_bool())});
    results = inline_graph(arguments[1], spread(arguments.subspan(2)), autocasts_);
    code_.builtin("aten::set_grad_enabled", {before});
  } else if (name == "wrap_with_autocast" && count >= 5) {
    // Even a region that turns it off may be for another device than the one around it.
    results = inline_graph(arguments[4], spread(arguments.subspan(5)), autocasts_ || choice_at(2).value->to_bool());
  } else {
    // One that wraps an operator is known to its author by that operator's name.
    for (size_t i = 0; i < count; ++i) {
      if (choice_at(i).tag != "as_operator") continue;
      return refuse_missing(node, full_name, fmt::format(", which here calls {}", choice_at(i).value->to_text()));
    }
    return refuse_missing(node, full_name);
  }
  context_.program.operators.try_emplace(full_name, true);
  define_spread(node, results);
}

// (token, operator, its arguments...) gives (token, its results...). Nodes run in order, so the token is only passed
// on.
void GraphCompiler::call_with_effects(const Json& node) {
  const Nodes inputs = node["inputs"].items();
  const Nodes outputs = node["outputs"].items();
  require_valid(!outputs.empty(), "the model is damaged: with_effects gives no token");
  call_operator(choice_of(inputs[1]["arg"]).value->to_text(), node, inputs.subspan(2), outputs.subspan(1));
  define(choice_of(outputs[0]), operand(choice_of(inputs[0]["arg"])));
}

GraphCompiler::Slots GraphCompiler::inline_graph(const Json& argument, std::span<const Slot> inputs, bool autocasts) {
  Slots outputs = GraphCompiler(context_, graph_in(argument), autocasts).compile(inputs);
  code_.set_position(position_);
  return outputs;
}

Slot GraphCompiler::truth_of(Choice argument, Slot slot) {
  return code_.builtin(argument.tag == "as_tensor" ? "aten::Bool.Tensor" : "aten::Bool.Scalar", {slot});
}

// (predicate, true graph, false graph, operands)
GraphCompiler::Slots GraphCompiler::cond(Nodes arguments) {
  const Choice predicate = choice_of(arguments[0]["arg"]);
  const Slots operands = spread(arguments.subspan(3));
  const Emitter::Label otherwise = code_.new_label();
  const Emitter::Label done = code_.new_label();
  code_.jump_if_false(truth_of(predicate, operand(predicate)), otherwise);
  const Slots if_true = inline_graph(arguments[1], operands, autocasts_);
  Slots results = code_.registers(if_true.size());
  code_.move(results, if_true);
  code_.jump(done);
  code_.place(otherwise);
  code_.move(results, inline_graph(arguments[2], operands, autocasts_));
  code_.place(done);
  return results;
}

// (condition graph, body graph, carried values, other operands)
GraphCompiler::Slots GraphCompiler::while_loop(Nodes arguments) {
  const Slots initial = spread(arguments.subspan(2, 1));
  Slots carried = code_.registers(initial.size());
  code_.move(carried, initial);
  const Slots operands = joined(carried, spread(arguments.subspan(3)));
  const Emitter::Label start = code_.new_label();
  const Emitter::Label done = code_.new_label();
  code_.place(start);
  const Slots condition = inline_graph(arguments[0], operands, autocasts_);
  require_valid(condition.size() == 1, "the model is damaged: a loop has {} conditions", condition.size());
  code_.jump_if_false(truth_of(choice_of(graph_in(arguments[0])["outputs"].at(0)), condition[0]), done);
  code_.move(carried, inline_graph(arguments[1], operands, autocasts_));
  code_.jump(start);
  code_.place(done);
  return carried;
}

// The body takes the carried values, a slice of each scanned tensor, and the other operands. It gives the new carried
// values, and then those to stack. A map is a scan that carries nothing.
GraphCompiler::Slots GraphCompiler::scan(const Json& body, const Slots& initial, const Slots& scanned,
                                         const Slots& extra) {
  const size_t output_count = graph_in(body)["outputs"].items().size();
  require_valid(!scanned.empty() && output_count >= initial.size(), "the model is damaged: a scan lacks values");
  const Slot zero = code_.constant(0);
  const Slots carried = code_.registers(initial.size());
  code_.move(carried, initial);
  Slots lists(output_count - initial.size());
  for (Slot& list : lists) list = code_.emit(OpCode::MakeList, {});
  const Slot length = code_.builtin("aten::size.int", {scanned[0], zero});
  const Slot index = code_.emit(OpCode::Move, {&zero, 1});

  const Emitter::Label start = code_.new_label();
  const Emitter::Label done = code_.new_label();
  code_.place(start);
  code_.jump_if_false(code_.builtin("aten::lt.int", {index, length}), done);
  Slots inputs = carried;
  for (const Slot& tensor : scanned) inputs.push_back(code_.builtin("aten::select.int", {tensor, zero, index}));
  const Slots outputs = inline_graph(body, joined(inputs, extra), autocasts_);
  require_valid(outputs.size() == output_count, "the model is damaged: the body of a scan gives lists");
  for (size_t i = 0; i < lists.size(); ++i) code_.builtin("aten::append.t", {lists[i], outputs[carried.size() + i]});
  code_.move(carried, std::span(outputs).first(carried.size()));
  code_.move({&index, 1}, std::array{code_.builtin("aten::add.int", {index, code_.constant(1)})});
  code_.jump(start);
  code_.place(done);

  for (Slot& list : lists) list = code_.builtin("aten::stack", {list});
  return joined(carried, lists);
}

}  // namespace penlight::impl::exported
