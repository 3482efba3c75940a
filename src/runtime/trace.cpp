#include "runtime/trace.h"

#include <bit>
#include <cstring>

#include "ops/registry.h"

namespace penlight::impl {
namespace {

using SlotOrigin = Trace::Slot::Origin;

bool is_same_number(const Value& a, const Value& b) {
  if (a.kind() != Value::Kind::Float || b.kind() != Value::Kind::Float) return a.is(b);
  return std::bit_cast<uint64_t>(a.to_double()) == std::bit_cast<uint64_t>(b.to_double());
}

class TraceRun {
 public:
  TraceRun(const Trace& trace, const Outline& outline, const ProgramState& state, Trace::Scratch& scratch)
      : trace_(trace), outline_(outline), state_(state), scratch_(scratch) {}
  TraceRun(const TraceRun&) = delete;
  TraceRun& operator=(const TraceRun&) = delete;
  ~TraceRun() {
    scratch_.journal.roll_back();
    scratch_.numbers.clear();
    scratch_.operands.clear();
    scratch_.slots.clear();
    scratch_.inputs.clear();
    scratch_.storages.clear();
  }

  bool calculate() {
    for (const ProgramState::Variable& variable : state_.variables)
      scratch_.numbers.push_back(variable.field->is_number() ? *variable.field : Value());
    for (const auto& [op, operands] : trace_.calculations) {
      if (op == nullptr) {
        if (!is_same_number(resolved(operands[0]), operands[0])) return false;
        continue;
      }
      scratch_.operands.clear();
      for (const Value& operand : operands) scratch_.operands.push_back(resolved(operand));
      scratch_.numbers.push_back(op->call(scratch_.operands));
    }
    return true;
  }

  bool evaluate(DeviceEvaluator& evaluator) {
    scratch_.slots.resize(trace_.slots.size());
    Journal* journal = trace_.written.empty() ? nullptr : &scratch_.journal;
    for (const Trace::Evaluation& each : trace_.evaluations) {
      for (const auto& [slot, offset, bytes] : each.guards) {
        if (std::memcmp(bytes_of(slot).data() + offset, bytes.data(), bytes.size()) != 0) return false;
      }
      if (each.outputs.empty()) continue;
      // For the CPU they are borrowed: counting references to hundreds of weights takes longer than some whole calls.
      for (const auto& [slot, is_spent] : each.inputs) {
        const bool is_shared = evaluator.offload != nullptr && held(slot);
        scratch_.inputs.push_back(is_spent    ? take_for_state(slot)
                                  : is_shared ? held(slot)
                                              : Buffer::borrow(bytes_of(slot)));
      }
      std::vector<Buffer> outputs;
      if (evaluator.offload != nullptr) {
        Tape bound = each.tape;
        bound.set_inputs(scratch_.inputs);
        outputs = evaluator.evaluate(bound, journal);
      } else if (const std::shared_ptr<const Plan> plan = each.plan.lock()) {
        outputs = evaluator.host.runner.run(*plan, each.tape, scratch_.inputs, journal);
      } else {
        return false;
      }
      // The journal points into what was spent, so that stays until the end.
      for (Buffer& input : scratch_.inputs) {
        if (journal != nullptr && input.is_writable()) scratch_.slots.push_back(std::move(input));
      }
      scratch_.inputs.clear();
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (each.outputs[i] >= 0) scratch_.slots[each.outputs[i]] = std::move(outputs[i]);
      }
      for (const int32_t slot : each.released) scratch_.slots[slot] = {};
    }
    return true;
  }

  void prepare_stores() {
    scratch_.operands.clear();
    if (!trace_.stores.empty()) scratch_.storages.resize(trace_.slots.size());
    for (const Trace::Store& store : trace_.stores) {
      scratch_.operands.push_back(built(store.value));
      if (!scratch_.operands.back().is_number()) scratch_.operands.back().mark_as_state();
    }
  }

  void commit() noexcept {
    scratch_.journal.clear();
    for (const int32_t slot : trace_.written) storage_of(slot)->set_buffer(std::move(scratch_.slots[slot]));
    for (size_t i = 0; i < trace_.stores.size(); ++i)
      *state_.variables[trace_.stores[i].variable].field = std::move(scratch_.operands[i]);
  }

  // Writable, and never the trace's or the app's memory.
  Buffer take(int32_t slot) const { return held(slot).is_writable() ? held(slot) : Buffer::copy_of(bytes_of(slot)); }

 private:
  // Missing for what only the trace or the app holds.
  const Buffer& held(int32_t slot) const {
    const Storage* storage = storage_of(slot);
    return scratch_.slots[slot] || storage == nullptr ? scratch_.slots[slot] : storage->buffer();
  }

  Buffer take_for_state(int32_t slot) const { return held(slot).may_be_spent() ? held(slot) : take(slot); }

  const Value& resolved(const Value& value) const {
    return value.symbol() == 0 ? value : scratch_.numbers[value.symbol() - 1];
  }

  // Null unless the slot is state.
  Storage* storage_of(int32_t slot) const {
    const Trace::Slot& source = trace_.slots[slot];
    return source.origin == SlotOrigin::Variable ? outline_.storages[source.index] : source.storage.get();
  }

  std::span<const std::byte> bytes_of(int32_t slot) const {
    if (scratch_.slots[slot]) return scratch_.slots[slot].bytes();
    const Trace::Slot& source = trace_.slots[slot];
    if (source.origin == SlotOrigin::Argument) return outline_.arguments[source.index];
    const Storage* storage = storage_of(slot);
    return (storage != nullptr ? storage->buffer() : source.contents).bytes();
  }

  Value built(const ValueTemplate& pattern) {
    if (pattern.kind == ValueTemplate::Kind::Constant) return resolved(pattern.constant);
    if (pattern.kind == ValueTemplate::Kind::Tensor) {
      std::shared_ptr<Storage>& storage = scratch_.storages[pattern.slot];
      if (Storage* kept = storage_of(pattern.slot)) storage = kept->shared_from_this();
      if (storage == nullptr) storage = Storage::variable(pattern.dtype, take_for_state(pattern.slot));
      return Tensor(storage, pattern.dtype, pattern.view);
    }
    std::vector<Value> items;
    items.reserve(pattern.items.size());
    for (const ValueTemplate& item : pattern.items) items.push_back(built(item));
    return pattern.kind == ValueTemplate::Kind::List ? Value::list(std::move(items)) : Value::tuple(std::move(items));
  }

  const Trace& trace_;
  const Outline& outline_;
  const ProgramState& state_;
  Trace::Scratch& scratch_;
};

}  // namespace

bool Trace::run(const Outline& outline, const ProgramState& state, DeviceEvaluator& evaluator, Scratch& scratch,
                FunctionRef<void(const ValueTemplate&, Take)> deliver) const {
  TraceRun run(*this, outline, state, scratch);
  bool is_calculated = false;
  try {
    is_calculated = run.calculate();
    if (!is_calculated || !run.evaluate(evaluator)) return false;
  } catch (const Error& error) {
    // The interpreter will meet the same error, and knows its place and what to leave of the state.
    const bool is_shortage = error.code() == ErrorCode::OutOfMemory || error.code() == ErrorCode::Cancelled;
    if (is_shortage || (is_calculated && error.code() != ErrorCode::InvalidArgument)) throw;
    return false;
  }
  run.prepare_stores();
  deliver(result, [&](int32_t slot) { return run.take(slot); });
  run.commit();
  return true;
}

}  // namespace penlight::impl
