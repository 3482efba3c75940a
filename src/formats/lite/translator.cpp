#include "formats/lite/translator.h"

#include <algorithm>
#include <array>

#include "core/allowance.h"
#include "core/limits.h"
#include "formats/torchscript/types.h"

namespace penlight::impl::lite {
namespace {

using Kind = Type::Kind;

// Of all attempts at one function. Real files need one attempt, or a few.
constexpr size_t kMaxSteps = size_t{1} << 20;
constexpr int kMaxAttempts = 256;
constexpr int64_t kMaxUnpacked = 1 << 16;

Kind kind_of(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::List: return Kind::List;
    case Value::Kind::Tuple: return Kind::Tuple;
    case Value::Kind::Dict: return Kind::Dict;
    default: return torchscript::type_of(value).kind;
  }
}

}  // namespace

void translate(const Bytecode& bytecode, Function& function, Classes& classes, const torchscript::Context& context) {
  CountSearch counts;
  std::optional<Error> first_error;
  size_t attempts = 0;
  do {
    try {
      return Translator(bytecode, function, classes, context, counts).run();
    } catch (const Error& error) {
      rethrow_if_shortage(error);
      if (!first_error) first_error = error;
    }
  } while (++attempts < kMaxAttempts && attempts * bytecode.instructions.size() < kMaxSteps && counts.advance());
  FunctionBuilder builder(function);
  builder.fail({ErrorCode::InvalidModel, "the bytecode is damaged: " + first_error->cause()});
  builder.finish();
}

Translator::Operands Translator::Block::pop(int64_t count) {
  require_valid(count >= 0 && count <= std::ssize(stack), "instruction {} takes {} values, but the stack has {}",
                next - 1, count, stack.size());
  Operands top(stack.end() - count, stack.end());
  stack.resize(stack.size() - count);
  return top;
}

void Translator::run() {
  const std::vector<StackInstruction>& code = bytecode_.instructions;
  require_valid(!code.empty() && code.back().step == Step::Return, "it does not end in a return");
  Block body{0, code.size() - 1, 0};
  for (int32_t i = 0; i < std::ssize(function_.parameters); ++i) {
    body.stack.push_back({FunctionBuilder::parameter(i), known_kind(function_.parameters[i].type)});
  }
  translate_block(body);
  if (body.is_reached) {
    require_valid(body.stack.size() == 1, "it returns {} values", body.stack.size());
    builder_.emit_into({}, OpCode::Return, slots_of(body.stack));
  }
  builder_.finish();
}

void Translator::translate_block(Block& block) {
  check_nesting(block.depth, "its branches and loops are", ErrorCode::InvalidModel);
  while (block.is_reached && block.next < block.end) {
    builder_.set_position(static_cast<uint32_t>(block.next));
    const StackInstruction& at = bytecode_.instructions[block.next++];
    if (at.step == Step::JumpIfFalse) {
      branch(block);
    } else if (at.step == Step::Loop) {
      loop(block);
    } else {
      simple_step(block, at);
    }
  }
}

size_t Translator::jump_target(const Block& block, size_t from) const {
  const int32_t distance = bytecode_.instructions[from].x;
  require_valid(distance > 0 && from + distance <= block.end, "instruction {} jumps by {}, out of its block", from,
                distance);
  return from + distance;
}

// The first arm ends in a jump over the second. Each leaves its results on the stack.
void Translator::branch(Block& block) {
  const size_t second = jump_target(block, block.next - 1);
  require_valid(bytecode_.instructions[second - 1].step == Step::Jump, "the branch at {} has no end", block.next - 1);
  const size_t end = jump_target(block, second - 1);
  const FunctionBuilder::Label otherwise = builder_.new_label();
  const FunctionBuilder::Label done = builder_.new_label();
  builder_.jump_if_false(block.pop().slot, otherwise);

  std::optional<Operands> results;
  const auto arm = [&](size_t first, size_t last) {
    Block inner{first, last, block.depth + 1};
    translate_block(inner);
    if (!inner.is_reached) return;
    const bool is_first = !results;
    if (is_first) results = new_registers(inner.stack.size());
    move(*results, inner.stack);
    for (size_t i = 0; i < inner.stack.size(); ++i) {
      Kind& kind = (*results)[i].kind;
      kind = is_first || kind == inner.stack[i].kind ? inner.stack[i].kind : Kind::Any;
    }
  };
  arm(block.next, second - 1);
  builder_.jump(done);
  builder_.place(otherwise);
  arm(second, end);
  builder_.place(done);

  block.next = end;
  block.is_reached = results.has_value();
  if (results) block.stack.insert(block.stack.end(), results->begin(), results->end());
}

// Before it are pushed a counter, a limit, a condition and the carried values. The body takes the counter and the
// carried values, leaves the condition and the carried values, and jumps back.
void Translator::loop(Block& block) {
  const size_t head = block.next - 1;
  const size_t end = jump_target(block, head);
  const StackInstruction& back = bytecode_.instructions[end - 1];
  require_valid(bytecode_.instructions[head].n >= 2 && back.step == Step::Jump && end - 1 + back.x == head,
                "the loop at {} has no end", head);
  const Operands initial = block.pop(bytecode_.instructions[head].n + 1);
  Operands state = new_registers(initial.size());
  move(state, initial);
  // A carried value that starts as an int or a list may be declared as an optional one, so its kind is not kept.
  const Slot counter = state[0].slot;
  const Operands carried(state.begin() + 3, state.end());

  const FunctionBuilder::Label again = builder_.new_label();
  const FunctionBuilder::Label done = builder_.new_label();
  builder_.place(again);
  builder_.jump_if_false(state[2].slot, done);
  builder_.jump_if_false(call_internal("aten::lt", "int", {counter, state[1].slot}), done);
  Block body{block.next, end - 1, block.depth + 1, carried};
  body.stack.insert(body.stack.begin(), {counter, Kind::Int});
  translate_block(body);
  if (body.is_reached) {
    body.stack.insert(body.stack.begin(), {call_internal("aten::add", "int", {counter, builder_.constant(1)})});
    state.erase(state.begin() + 1);
    move(state, body.stack);
  }
  builder_.jump(again);
  builder_.place(done);

  block.next = end;
  block.stack.insert(block.stack.end(), carried.begin(), carried.end());
}

void Translator::simple_step(Block& block, const StackInstruction& at) {
  Operands& stack = block.stack;
  switch (at.step) {
    case Step::Load:
    case Step::Move: {
      const auto found = registers_.find(at.x);
      require_valid(found != registers_.end(), "register {} is read before it is stored", at.x);
      return stack.push_back(found->second);
    }
    case Step::Store: return store(block, at.x, 1);
    case Step::StoreMany: return store(block, at.x, at.n);
    case Step::Drop: block.pop(); return;
    case Step::Warn: block.pop(2); return;
    case Step::DropRegister: return;
    case Step::LoadConstant: {
      const Value& value = entry(bytecode_.constants, at.x);
      return stack.push_back({builder_.constant(value), kind_of(value)});
    }
    case Step::GetAttribute: {
      const Slot field = builder_.emit(OpCode::GetField, slots_of(block.pop(1)), at.x);
      return stack.push_back({field});
    }
    case Step::SetAttribute: return builder_.emit_into({}, OpCode::SetField, slots_of(block.pop(2)), at.x);
    case Step::MakeTuple: return make(block, OpCode::MakeTuple, at.x, Kind::Tuple);
    case Step::MakeNamedTuple: return make(block, OpCode::MakeTuple, at.n, Kind::Tuple);
    case Step::MakeList: return make(block, OpCode::MakeList, at.n, Kind::List);
    case Step::MakeDict: return make(block, OpCode::MakeDict, at.n, Kind::Dict);
    case Step::MakeObject: {
      const Type type{Kind::Class, {}, &classes_.with_all_slots(entry(bytecode_.types, at.x))};
      return stack.push_back({builder_.emit(OpCode::MakeObject, {}, builder_.type_index(type)), Kind::Class});
    }
    case Step::ListUnpack:
      for (const Operand& item : unpack(block.pop(), at.x)) stack.push_back(item);
      return;
    case Step::TupleSlice: return tuple_slice(block, at);
    case Step::IsInstance: return is_instance(block, at);
    default: return call_step(block, at);
  }
}

// A register is stored in one place only, so it can simply stand for the value's slot.
void Translator::store(Block& block, int32_t first_register, int64_t count) {
  int64_t index = first_register;
  for (const Operand& value : block.pop(count)) {
    require_valid(registers_.emplace(index, value).second, "register {} is stored twice", index);
    ++index;
  }
  require_valid(block.stack.empty(), "instruction {} leaves {} values on the stack", block.next - 1,
                block.stack.size());
}

void Translator::make(Block& block, OpCode op, int64_t count, Kind kind) {
  const Slot container = builder_.emit(op, slots_of(block.pop(count)));
  block.stack.push_back({container, kind});
}

Translator::Operands Translator::unpack(const Operand& sequence, int64_t count) {
  require_valid(count >= 0 && count <= kMaxUnpacked, "an instruction unpacks {} values", count);
  Operands items = new_registers(count);
  builder_.emit_into(slots_of(items), OpCode::Unpack, {&sequence.slot, 1});
  return items;
}

void Translator::tuple_slice(Block& block, const StackInstruction& at) {
  const Slot tuple = block.pop().slot;
  for (int64_t i = 0; i < at.n; ++i) {
    block.stack.push_back({call_internal("prim::TupleIndex", "", {tuple, builder_.constant(at.x + i)})});
  }
  make(block, OpCode::MakeTuple, at.n, Kind::Tuple);
}

void Translator::is_instance(Block& block, const StackInstruction& at) {
  const Slot value = block.pop().slot;
  Type any_of{Kind::Union};
  bool takes_tuples = false;
  for (int64_t i = 0; i < at.n; ++i) {
    const std::string& text = entry(bytecode_.types, at.x + i);
    if (text == "tuple") {
      takes_tuples = true;
    } else if (text == "list") {
      any_of.arguments.push_back({Kind::List, {Type{}}});
    } else if (text.starts_with("__torch__.") && !text.ends_with(']')) {
      any_of.arguments.push_back({Kind::Class, {}, &classes_.named(text)});
    } else {
      any_of.arguments.push_back(classes_.parse_type(text));
    }
  }
  Slot result = builder_.emit(OpCode::IsInstance, {&value, 1}, builder_.type_index(std::move(any_of)));
  if (takes_tuples)
    result = call_internal("aten::__or__", "bool", {result, call_internal("prim::is_tuple", "", {value})});
  block.stack.push_back({result, Kind::Bool});
}

Translator::Operands Translator::new_registers(size_t count) {
  Operands registers(count);
  for (Operand& added : registers) added.slot = builder_.new_register();
  return registers;
}

void Translator::move(const Operands& to, const Operands& from) {
  require_valid(to.size() == from.size(), "a block leaves {} values where {} are needed", from.size(), to.size());
  if (!to.empty()) builder_.emit_into(slots_of(to), OpCode::Move, slots_of(from));
}

std::vector<Slot> Translator::slots_of(std::span<const Operand> operands) {
  std::vector<Slot> slots;
  slots.reserve(operands.size());
  for (const Operand& operand : operands) slots.push_back(operand.slot);
  return slots;
}

}  // namespace penlight::impl::lite
