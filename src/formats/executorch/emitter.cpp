#include "formats/executorch/emitter.h"

#include <algorithm>
#include <array>

#include "formats/executorch/support_operators.h"
#include "formats/missing_operator.h"

namespace penlight::impl::executorch {

Operand Emitter::call(std::string_view name, Operands arguments) {
  const std::string_view base = name.substr(0, name.find('.'));
  const std::string_view overload = name.substr(std::min(base.size() + 1, name.size()));
  const Operator* op = registry_.find(base, overload);
  if (op == nullptr) op = support_operators().find(base, overload);
  return op != nullptr ? call(*op, std::move(arguments)) : missing(base);
}

Operand Emitter::call(const Operator& op, Operands arguments) {
  const Schema& schema = op.schema();
  require_valid(arguments.size() <= schema.arguments.size(), "the program is damaged: it calls {} with {} arguments",
                schema.name, arguments.size());
  while (arguments.size() < schema.arguments.size()) {
    const Argument& parameter = schema.arguments[arguments.size()];
    require_valid(parameter.default_value.has_value(), "the program is damaged: it calls {} without {}", schema.name,
                  parameter.name);
    arguments.emplace_back(*parameter.default_value);
  }
  if (!registry_.overloads(schema.name).empty()) program_.operators.try_emplace(schema.name, true);
  return builder.call(op, slots_of(arguments));
}

Operand Emitter::missing(std::string_view name, std::string_view detail) {
  program_.operators[std::string(name)] = false;
  builder.fail(missing_operator_error(name, detail));
  return builder.new_register();
}

Operand Emitter::permute(const Operand& x, const Dims& order) {
  return std::ranges::is_sorted(order) ? x : call("aten::permute", {x, order});
}

Operand Emitter::list(const Operands& items) {
  std::vector<Value> constants;
  for (const Operand& item : items) {
    if (!item.is_constant()) return {builder.emit(OpCode::MakeList, slots_of(items)), Value::Kind::List};
    constants.push_back(item.constant);
  }
  return Value::list(std::move(constants));
}

Operands Emitter::unpack(const Operand& sequence, size_t count) {
  std::vector<Slot> items;
  while (items.size() < count) items.push_back(builder.new_register());
  builder.emit_into(items, OpCode::Unpack, std::array{slot_of(sequence)});
  return {items.begin(), items.end()};
}

void Emitter::move(Slot target, const Operand& source) {
  builder.emit_into({&target, 1}, OpCode::Move, std::array{slot_of(source)});
}

Slot Emitter::slot_of(const Operand& operand) {
  if (!operand.unread) return operand.slot ? *operand.slot : builder.constant(operand.constant);
  const auto& [tensor, addend] = *operand.unread;
  const Operand element = call("aten::item", {tensor});
  return slot_of(addend ? call("aten::add.number", {element, *addend}) : element);
}

std::vector<Slot> Emitter::slots_of(const Operands& operands) {
  std::vector<Slot> slots;
  for (const Operand& operand : operands) slots.push_back(slot_of(operand));
  return slots;
}

}  // namespace penlight::impl::executorch
