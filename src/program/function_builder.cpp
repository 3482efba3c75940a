#include "program/function_builder.h"

#include <algorithm>
#include <array>

#include "program/liveness.h"

namespace penlight::impl {

FunctionBuilder::FunctionBuilder(Function& function) : function_(function) {
  function.code.clear();
  function.slots.clear();
  function.constants.clear();
  function.operators.clear();
  function.types.clear();
  function.errors.clear();
  function.register_count = static_cast<int32_t>(function.parameters.size());
}

Slot FunctionBuilder::constant(Value value) {
  function_.constants.push_back(std::move(value));
  return {.index = static_cast<int32_t>(function_.constants.size()) - 1, .is_constant = true};
}

Slot FunctionBuilder::emit(OpCode op, std::span<const Slot> inputs, int32_t immediate) {
  const Slot result = new_register();
  emit_into({&result, 1}, op, inputs, immediate);
  return result;
}

void FunctionBuilder::emit_into(std::span<const Slot> outputs, OpCode op, std::span<const Slot> inputs,
                                int32_t immediate) {
  ensure(std::ranges::none_of(outputs, &Slot::is_constant), "an instruction writes a constant");
  std::vector<Slot>& slots = function_.slots;
  function_.code.push_back({op, immediate, position_, static_cast<uint32_t>(slots.size()),
                            static_cast<uint32_t>(inputs.size()), static_cast<uint32_t>(outputs.size())});
  slots.insert(slots.end(), inputs.begin(), inputs.end());
  slots.insert(slots.end(), outputs.begin(), outputs.end());
}

Slot FunctionBuilder::call(const Operator& op, std::span<const Slot> arguments) {
  function_.operators.push_back(&op);
  return emit(OpCode::CallOperator, arguments, static_cast<int32_t>(function_.operators.size()) - 1);
}

int32_t FunctionBuilder::type_index(Type type) {
  function_.types.push_back(std::move(type));
  return static_cast<int32_t>(function_.types.size()) - 1;
}

void FunctionBuilder::fail(Error error) {
  function_.errors.push_back(std::move(error));
  emit_into({}, OpCode::Fail, {}, static_cast<int32_t>(function_.errors.size()) - 1);
}

FunctionBuilder::Label FunctionBuilder::new_label() {
  label_targets_.push_back(-1);
  return {static_cast<int32_t>(label_targets_.size()) - 1};
}

void FunctionBuilder::place(Label label) { label_targets_[label.index] = static_cast<int32_t>(function_.code.size()); }

void FunctionBuilder::jump(Label target) { emit_into({}, OpCode::Jump, {}, target.index); }

void FunctionBuilder::jump_if_false(Slot condition, Label target) {
  emit_into({}, OpCode::JumpIfFalse, {&condition, 1}, target.index);
}

void FunctionBuilder::finish() {
  emit_into({}, OpCode::Return, std::array{constant({})});
  for (Instruction& instruction : function_.code) {
    if (instruction.op != OpCode::Jump && instruction.op != OpCode::JumpIfFalse) continue;
    instruction.immediate = label_targets_[instruction.immediate];
    ensure(instruction.immediate >= 0, "a label was never placed");
  }
  mark_last_uses(function_);
}

}  // namespace penlight::impl
