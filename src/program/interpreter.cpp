#include "program/interpreter.h"

#include <algorithm>
#include <utility>

#include "core/allowance.h"
#include "core/cancellation.h"
#include "graph/recorder.h"
#include "ops/registry.h"
#include "program/watcher.h"
#include "values/dict.h"
#include "values/stores.h"

namespace penlight::impl {
namespace {

Value& field_of(const Value& value, int32_t slot) {
  Object& object = value.to_object();
  require_valid(slot >= 0 && slot < std::ssize(object.slots), "{} has no field number {}", describe(value), slot);
  return object.slots[slot];
}

const Function& method_of(const Program& program, const Value& value, const std::string& name) {
  const auto& methods = value.to_object().definition->methods;
  const auto found = methods.find(name);
  require_valid(found != methods.end(), "{} has no method {}", describe(value), name);
  return program.functions[found->second];
}

void check_rank(const Value& result, int64_t most) {
  for (const Value& value : result.is_sequence() ? std::span(result.items()) : std::span(&result, 1)) {
    if (!value.is_tensor() || value.to_tensor().rank() <= most) continue;
    fail_at_limit(ErrorCode::InvalidArgument, "rank",
                  fmt::format("{} has more than {} dimensions", describe(value), most));
  }
}

}  // namespace

Value Interpreter::run(const Program& program, const Function& function, std::vector<Value> arguments,
                       ProgramState* state, Watcher* watcher) {
  Recorder& recorder = Recorder::current();
  limits_ = &limits();
  state_ = state;
  watcher_ = watcher;
  try {
    operands_.assign(std::move_iterator(arguments.begin()), std::move_iterator(arguments.end()));
    enter(function);
    return execute(program, recorder);
  } catch (const std::exception&) {
    Site site;
    if (!frames_.empty()) site = site_of(frames_.back().next[-1]);
    reset();
    throw located(current_error(), site);
  } catch (...) {
    reset();
    throw;
  }
}

Value Interpreter::execute(const Program& program, Recorder& recorder) {
  while (true) {
    Frame& frame = frames_.back();
    const Function& function = *frame.function;
    const Instruction& at = *frame.next++;
    load(at);
    switch (at.op) {
      case OpCode::Move:
        for (uint32_t i = 0; i < at.output_count; ++i) store(function.outputs(at)[i], std::move(operands_[i]));
        break;
      case OpCode::CallFunction: enter(program.functions[at.immediate]); break;
      case OpCode::CallMethod:
        enter(method_of(program, operands_[0], function.constants[at.immediate].to_text()));
        break;
      case OpCode::Return:
        if (!leave()) break;
        depend_on_operands();
        return std::exchange(operands_[0], {});
      case OpCode::Unpack: unpack(at); break;
      case OpCode::JumpIfFalse:
        depend_on_operands();
        if (operands_[0].to_bool()) break;
        [[fallthrough]];
      case OpCode::Jump:
        if (&function.code[at.immediate] <= &at) {
          check_loop_step();
          // A function that only loops over sizes, as batch norm's check does, must not cut its caller's tape.
          if (recorder.length() != frame.recorded_before) recorder.flush_if_long();
        }
        frame.next = &function.code[at.immediate];
        break;
      case OpCode::Fail: throw Error(function.errors[at.immediate]);
      default: {
        Value result = compute(at, recorder);
        if (limits_->rank < kMaxRank) check_rank(result, limits_->rank);
        if (at.output_count > 0) store(function.outputs(at)[0], std::move(result));
      }
    }
  }
}

Value Interpreter::compute(const Instruction& at, Recorder& recorder) {
  const Function& function = *frames_.back().function;
  if (at.op == OpCode::CallOperator) {
    recorder.site = site_of(at);
    const Operator& op = *function.operators[at.immediate];
    return watcher_ != nullptr ? watcher_->calls(op, operands_) : op.call(operands_);
  }
  if (at.op != OpCode::SetField) depend_on_operands();
  switch (at.op) {
    case OpCode::GetField: return read_field(field_of(operands_[0], at.immediate));
    case OpCode::SetField:
      write_field(operands_[0], field_of(operands_[0], at.immediate), std::move(operands_[1]), recorder);
      return {};
    case OpCode::MakeList: return Value::list(operands_);
    case OpCode::MakeTuple: return Value::tuple(operands_);
    case OpCode::MakeDict: {
      Value dict = Value::dict();
      for (size_t i = 0; i + 1 < operands_.size(); i += 2) dict.to_dict().set(operands_[i], operands_[i + 1]);
      return dict;
    }
    case OpCode::MakeObject: return Value::object(*function.types[at.immediate].definition);
    case OpCode::IsInstance: return is_instance(operands_[0], function.types[at.immediate]);
    default: fail(ErrorCode::Internal, "internal error: an instruction has no result");
  }
}

Value Interpreter::read_field(const Value& field) const {
  Value value = field;
  const std::optional<size_t> variable = watcher_ != nullptr ? state_->find_variable(field) : std::nullopt;
  if (variable) watcher_->reads_variable(*variable, value);
  return value;
}

void Interpreter::write_field(const Value& object, Value& field, Value value, Recorder& recorder) const {
  // `self.x += 1` writes to a tensor, and then assigns that same tensor.
  if (!value.is_number() && field.is(value)) return;
  std::optional<size_t> variable;
  if (state_ != nullptr && object.is_state()) {
    variable = state_->find_variable(field);
    if (!variable) {
      recorder.note_restructuring();
      // Other objects come and go, and this would keep them.
      if (object.to_object().definition->kind == Class::Kind::Module &&
          state_->variables.size() < ProgramState::kMaxVariables)
        state_->variables.push_back({object, &field});
    }
  }
  if (watcher_ != nullptr && variable) watcher_->stores_variable(*variable, value);
  if (watcher_ != nullptr) watcher_->depends_on({&value, 1});
  store_field(object, field, std::move(value));
}

void Interpreter::depend_on_operands() {
  if (watcher_ != nullptr) watcher_->depends_on(operands_);
}

void Interpreter::enter(const Function& function) {
  require_valid(operands_.size() == function.parameters.size() && !function.code.empty(),
                "{} was called with {} arguments, but takes {}", function.name, operands_.size(),
                function.parameters.size());
  check_loop_step();
  if (std::ssize(frames_) >= limits_->call_depth) {
    fail_at_limit(ErrorCode::InvalidModel, "call_depth",
                  fmt::format("calls are nested more than {} deep", limits_->call_depth));
  }
  require_room((uint64_t{registers_.size()} + function.register_count) * sizeof(Value) +
               frames_.size() * sizeof(Frame));
  Site caller;
  if (!frames_.empty()) caller = site_of(frames_.back().next[-1]);
  const bool on_object = !operands_.empty() && operands_[0].kind() == Value::Kind::Object;
  if (on_object && !operands_[0].to_object().layer.empty()) caller.layer = operands_[0].to_object().layer;

  const size_t first_register = registers_.size();
  registers_.resize(first_register + function.register_count);
  std::ranges::move(operands_, registers_.begin() + static_cast<ptrdiff_t>(first_register));
  const bool has_own = state_ != nullptr && !state_->constants[function.index].empty();
  const Value* constants = (has_own ? state_->constants[function.index] : function.constants).data();
  frames_.push_back({&function, constants, function.code.data(), first_register, caller, Recorder::current().length()});
}

bool Interpreter::leave() {
  registers_.resize(frames_.back().first_register);
  frames_.pop_back();
  if (frames_.empty()) return true;
  const Frame& caller = frames_.back();
  for (const Slot& output : caller.function->outputs(caller.next[-1])) store(output, std::move(operands_[0]));
  return false;
}

void Interpreter::load(const Instruction& at) {
  const Frame& frame = frames_.back();
  Value* registers = registers_.data() + frame.first_register;
  operands_.clear();
  for (const Slot& slot : frame.function->releases(at)) registers[slot.index] = {};
  for (const Slot& slot : frame.function->inputs(at)) {
    if (slot.dies) {
      operands_.push_back(std::exchange(registers[slot.index], {}));
    } else {
      operands_.push_back(slot.is_constant ? frame.constants[slot.index] : registers[slot.index]);
    }
  }
}

void Interpreter::store(const Slot& slot, Value value) {
  if (!slot.dies) registers_[frames_.back().first_register + slot.index] = std::move(value);
}

void Interpreter::unpack(const Instruction& at) {
  const std::vector<Value>& items = operands_[0].items();
  require(items.size() == at.output_count, "expected {} values to unpack, got {}: {}", at.output_count, items.size(),
          items.size() <= kMaxRank ? to_string(operands_[0]) : describe(operands_[0]));
  for (size_t i = 0; i < items.size(); ++i) store(frames_.back().function->outputs(at)[i], items[i]);
}

Site Interpreter::site_of(const Instruction& at) const {
  const Frame& frame = frames_.back();
  Site site = frame.function->site_of(at, frame.entry);
  if (at.op == OpCode::CallOperator) site.op = frame.function->operators[at.immediate]->schema().name;
  return site;
}

void Interpreter::reset() {
  frames_.clear();
  registers_.clear();
  operands_.clear();
}

}  // namespace penlight::impl
