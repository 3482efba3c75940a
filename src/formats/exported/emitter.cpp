#include "formats/exported/emitter.h"

#include <algorithm>
#include <array>

namespace penlight::impl::exported {
namespace {

struct Operation {
  std::string_view name;
  size_t arity;
  std::string_view builtin;
  /// If it takes another when its result is a bool.
  std::string_view for_bools = {};
};

constexpr auto kOperations = std::to_array<Operation>({
    {"add", 2, "aten::add.number"},
    {"sub", 2, "aten::sub.number"},
    {"mul", 2, "aten::mul.number"},
    {"truediv", 2, "aten::div.number"},
    {"floordiv", 2, "aten::floordiv.number"},
    {"mod", 2, "aten::remainder.number"},
    {"pow", 2, "aten::pow.number"},
    {"sym_max", 2, "prim::max.number"},
    {"sym_min", 2, "prim::min.number"},
    {"eq", 2, "aten::eq.number"},
    {"ne", 2, "aten::ne.number"},
    {"lt", 2, "aten::lt.number"},
    {"le", 2, "aten::le.number"},
    {"gt", 2, "aten::gt.number"},
    {"ge", 2, "aten::ge.number"},
    {"and_", 2, "aten::__and__.int", "aten::__and__.bool"},
    {"or_", 2, "aten::__or__.int", "aten::__or__.bool"},
    {"xor", 2, "aten::__xor__.int", "aten::__xor__.bool"},
    {"lshift", 2, "aten::__lshift__.int"},
    {"rshift", 2, "aten::__rshift__.int"},
    {"neg", 1, "aten::neg.number"},
    {"abs", 1, "prim::abs.number"},
    {"sym_not", 1, "aten::__not__"},
    {"sym_int", 1, "aten::Int.Scalar"},
    {"trunc", 1, "aten::Int.Scalar"},
    {"floor", 1, "aten::floor.number"},
    {"ceil", 1, "aten::ceil.number"},
    {"round", 1, "aten::round.number"},
    {"sym_float", 1, "aten::Float.Scalar"},
    {"sym_sqrt", 1, "aten::sqrt.number"},
    {"_sym_sqrt", 1, "aten::sqrt.number"},
});

}  // namespace

Slot Emitter::builtin(std::string_view full_name, std::vector<Slot> arguments) {
  const size_t dot = std::min(full_name.find('.'), full_name.size());
  const Operator* op = registry_.find(full_name.substr(0, dot), full_name.substr(std::min(dot + 1, full_name.size())));
  ensure(op != nullptr, "a built-in operator is missing");
  const std::vector<Argument>& parameters = op->schema().arguments;
  while (arguments.size() < parameters.size()) {
    arguments.push_back(constant(parameters[arguments.size()].default_value.value_or(Value())));
  }
  return call(*op, arguments);
}

std::optional<Slot> Emitter::arithmetic(std::string_view name, std::span<const Slot> operands, Type::Kind result) {
  if (name == "pos" && operands.size() == 1) return operands[0];
  if (name == "sym_ite" && operands.size() == 3) return choose(operands[0], operands[1], operands[2]);
  const auto operation = std::ranges::find(kOperations, name, &Operation::name);
  if (operation == kOperations.end() || operation->arity != operands.size()) return std::nullopt;
  const bool on_bools = result == Type::Kind::Bool && !operation->for_bools.empty();
  const Slot value = builtin(on_bools ? operation->for_bools : operation->builtin, {operands.begin(), operands.end()});
  // In TorchScript these two always give a float.
  return name == "round" || (name == "pow" && result == Type::Kind::Int) ? builtin("aten::Int.Scalar", {value}) : value;
}

std::vector<Slot> Emitter::registers(size_t count) {
  std::vector<Slot> slots(count);
  for (Slot& slot : slots) slot = new_register();
  return slots;
}

void Emitter::move(std::span<const Slot> targets, std::span<const Slot> sources) {
  require_valid(targets.size() == sources.size(), "the model is damaged: a graph gives {} values where {} are needed",
                sources.size(), targets.size());
  emit_into(targets, OpCode::Move, sources);
}

Slot Emitter::choose(Slot condition, Slot if_true, Slot if_false) {
  const Slot chosen = emit(OpCode::Move, {&if_false, 1});
  const Label done = new_label();
  jump_if_false(condition, done);
  move({&chosen, 1}, {&if_true, 1});
  place(done);
  return chosen;
}

}  // namespace penlight::impl::exported
