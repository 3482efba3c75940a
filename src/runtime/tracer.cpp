#include "runtime/tracer.h"

#include <algorithm>
#include <utility>

#include "ops/registry.h"
#include "values/dict.h"

namespace penlight::impl {
namespace {

// A trace's nodes, slots, guards and calculations together. A call with more spends little of its time in the
// interpreter.
constexpr size_t kLargestTrace = 1 << 15;
// More bytes than this will hardly be the same on the next call.
constexpr size_t kLongestGuard = 64;
constexpr int kDeepestTemplate = 16;

bool can_have_symbol(const Value& value) { return value.is_number() && value.kind() != Value::Kind::Complex; }

}  // namespace

Tracer::Tracer(const Outline& outline, const ProgramState& state, const DeviceEvaluator& evaluator)
    : outline_(outline),
      state_(state),
      evaluator_(evaluator),
      is_stored_(state.variables.size()),
      last_symbol_(static_cast<int32_t>(state.variables.size())) {
  for (const ProgramState::Variable& variable : state.variables)
    symbols_.push_back(can_have_symbol(*variable.field) ? static_cast<int32_t>(symbols_.size()) + 1 : 0);
  for (size_t i = 0; i < outline.storages.size(); ++i)
    add_slot(*outline.storages[i], {Trace::Slot::Origin::Variable, i});
  for (const auto& [variable, value] : outline.shared) trace_.pinned.push_back(*value);
}

int32_t Tracer::slot_of(const Storage& storage) {
  if (has_given_up_) return 0;
  if (const auto found = known_.find(&storage); found != known_.end()) return found->second.slot;
  if (storage.is_state())
    return add_slot(storage,
                    {Trace::Slot::Origin::State, 0, std::const_pointer_cast<Storage>(storage.shared_from_this())});
  const Buffer& buffer = storage.buffer();
  if (!buffer) return add_slot(storage, {Trace::Slot::Origin::Computed});
  if (!buffer.is_borrowed())
    return add_slot(storage, {Trace::Slot::Origin::Host, 0, nullptr, buffer.slice(0, buffer.size())});
  const auto is_same = [&](std::span<const std::byte> memory) { return memory.data() == buffer.data(); };
  const auto found = std::ranges::find_if(outline_.arguments, is_same);
  if (found == outline_.arguments.end()) gives_up();
  return add_slot(storage, {Trace::Slot::Origin::Argument, static_cast<size_t>(found - outline_.arguments.begin())});
}

int32_t Tracer::add_slot(const Storage& storage, Trace::Slot slot) {
  if (++size_ > kLargestTrace) gives_up();
  const auto index = static_cast<int32_t>(trace_.slots.size());
  trace_.slots.push_back(std::move(slot));
  is_changed_.push_back(false);
  known_.emplace(&storage, Known{index, storage.weak_from_this()});
  return index;
}

void Tracer::evaluated(const Tape& tape, std::span<Storage* const> outputs) {
  size_ += tape.size();
  if (size_ > kLargestTrace) gives_up();
  Trace::Evaluation evaluation;
  for (const Storage* output : outputs) evaluation.outputs.push_back(output != nullptr ? slot_of(*output) : -1);
  if (has_given_up_) return;
  for (int32_t node = 0; node < tape.size(); ++node) {
    if (tape.kind(node) != AllPrimitives::index_of<Input>()) continue;
    const Trace::Input input{inputs_[evaluation.inputs.size()], tape.decode(node).primitive.as<Input>()->is_spent != 0};
    // Its first contents are gone.
    if (input.is_spent && trace_.slots[input.slot].origin == Trace::Slot::Origin::Host && !is_changed_[input.slot])
      gives_up();
    evaluation.inputs.push_back(input);
  }
  for (const int32_t slot : evaluation.outputs) {
    if (slot < 0 || is_changed_[slot]) continue;
    is_changed_[slot] = true;
    const Trace::Slot::Origin origin = trace_.slots[slot].origin;
    if (origin == Trace::Slot::Origin::Argument) gives_up();
    if (origin == Trace::Slot::Origin::State || origin == Trace::Slot::Origin::Variable) trace_.written.push_back(slot);
  }
  evaluation.guards = std::exchange(guards_, {});
  evaluation.tape = tape;
  evaluation.tape.set_inputs({});
  evaluation.plan = evaluator_.host.last_plan();
  trace_.evaluations.push_back(std::move(evaluation));
}

void Tracer::clears_tape() noexcept {
  inputs_.clear();
  consulted_.clear();
}

void Tracer::add_guard(std::vector<Trace::Guard>& guards, const Storage& storage, size_t offset, size_t size) {
  if (storage.constant_id() != 0) return;
  const int32_t slot = slot_of(storage);
  if (has_given_up_ || (trace_.slots[slot].origin == Trace::Slot::Origin::Host && !is_changed_[slot])) return;
  if (size > kLongestGuard || ++size_ > kLargestTrace) return gives_up();
  guards.push_back({slot, offset, std::string(reinterpret_cast<const char*>(storage.buffer().data()) + offset, size)});
}

void Tracer::consults(const Storage& storage, size_t offset, size_t size) {
  add_guard(consulted_, storage, offset, size);
}

void Tracer::reveals() {
  guards_.insert(guards_.end(), consulted_.begin(), consulted_.end());
  consulted_.clear();
}

void Tracer::stores_variable(size_t variable, Value& value) {
  // A variable that is known by its address has another on the next call.
  if (std::ranges::count(outline_.shared, variable, &std::pair<size_t, const Value*>::first) > 0) gives_up();
  is_stored_[variable] = true;
  symbols_[variable] = value.symbol();
  value.set_symbol(0);
  note_storages_in(value, 0);
}

// Before they become state, after which the call's own could not be told from the session's.
void Tracer::note_storages_in(const Value& value, int depth) {
  if (depth > kDeepestTemplate || ++size_ > kLargestTrace) gives_up();
  if (has_given_up_) return;
  if (value.is_tensor()) slot_of(*value.to_tensor().storage());
  if (value.kind() == Value::Kind::Dict || value.kind() == Value::Kind::Object) gives_up();
  if (!value.is_sequence()) return;
  for (const Value& item : value.items()) note_storages_in(item, depth + 1);
}

void Tracer::add_calculation(const Operator* op, std::span<const Value> operands) {
  if (++size_ > kLargestTrace) gives_up();
  if (!has_given_up_) trace_.calculations.push_back({op, {operands.begin(), operands.end()}});
}

Value Tracer::calls(const Operator& op, std::span<Value> operands) {
  if (op.has(Trait::HasEffect)) gives_up();
  const auto is_plain = [](const Value& value) { return value.is_none() || can_have_symbol(value); };
  const auto has_symbol = [](const Value& value) { return value.symbol() != 0; };
  const Type::Kind declared = op.schema().result.kind;
  // The kind of such a result follows from those of the operands.
  const bool gives_number =
      declared == Type::Kind::Int || declared == Type::Kind::Float || declared == Type::Kind::Bool;
  if (!gives_number || !std::ranges::all_of(operands, is_plain) || std::ranges::none_of(operands, has_symbol)) {
    depends_on(operands);
    return op.call(operands);
  }
  add_calculation(&op, operands);
  for (Value& operand : operands) operand.set_symbol(0);
  Value result = op.call(operands);
  if (!has_given_up_) result.set_symbol(++last_symbol_);
  return result;
}

void Tracer::depends_on(std::span<Value> values) {
  for (Value& value : values) {
    if (value.symbol() == 0) continue;
    add_calculation(nullptr, {&value, 1});
    value.set_symbol(0);
  }
}

ValueTemplate Tracer::template_of(const Value& value, bool is_result, int depth) {
  using Kind = ValueTemplate::Kind;
  if (depth > kDeepestTemplate || ++size_ > kLargestTrace) gives_up();
  if (has_given_up_ || value.kind() < Value::Kind::Tensor) return {.constant = value};
  if (value.is_tensor()) {
    const int32_t slot = slot_of(*value.to_tensor().storage());
    if (has_given_up_ || trace_.slots[slot].origin == Trace::Slot::Origin::State) return {.constant = value};
    // Two names for one tensor would become two tensors.
    if (!is_result && (value.holders() > 1 || value.is_quantized())) gives_up();
    is_kept_.resize(trace_.slots.size());
    is_kept_[slot] = true;
    Buffer& contents = trace_.slots[slot].contents;
    if (contents) contents = Buffer::copy_of(contents.bytes());  // Its new owner may write to the original.
    const Tensor tensor = value.to_tensor();
    return {Kind::Tensor, {}, slot, tensor.dtype(), tensor.view(), tensor.quantization()};
  }
  ValueTemplate pattern{value.kind() == Value::Kind::List ? Kind::List
                        : value.is_sequence()             ? Kind::Tuple
                                                          : Kind::Dict};
  if (!is_result && value.holders() > 1) gives_up();
  if (pattern.kind == Kind::Dict) {
    for (const auto& [key, item] : value.to_dict().entries()) {
      pattern.items.push_back(template_of(key, is_result, depth + 1));
      pattern.items.push_back(template_of(item, is_result, depth + 1));
    }
  } else {
    for (const Value& item : value.items()) pattern.items.push_back(template_of(item, is_result, depth + 1));
  }
  return pattern;
}

// So that a run needs no more memory than the call did.
void Tracer::plan_releases() {
  is_kept_.resize(trace_.slots.size());
  for (const int32_t slot : trace_.written) is_kept_[slot] = true;
  for (auto each = trace_.evaluations.rbegin(); each != trace_.evaluations.rend(); ++each) {
    const auto release = [&](int32_t slot) {
      if (slot >= 0 && is_changed_[slot] && !is_kept_[slot]) each->released.push_back(slot);
      if (slot >= 0) is_kept_[slot] = true;
    };
    std::ranges::for_each(each->outputs, release);
    std::ranges::for_each(each->inputs, release, &Trace::Input::slot);
    std::ranges::for_each(each->guards, release, &Trace::Guard::slot);
  }
}

std::shared_ptr<const Trace> Tracer::finish(const Value& result) {
  trace_.result = template_of(result, true, 0);
  for (size_t i = 0; i < is_stored_.size(); ++i) {
    if (!is_stored_[i]) continue;
    trace_.stores.push_back({i, template_of(*state_.variables[i].field, false, 0)});
    trace_.stores.back().value.constant.set_symbol(symbols_[i]);
  }
  if (has_given_up_) return nullptr;
  if (!guards_.empty()) trace_.evaluations.emplace_back().guards = std::move(guards_);
  plan_releases();
  return std::make_shared<const Trace>(std::move(trace_));
}

}  // namespace penlight::impl
