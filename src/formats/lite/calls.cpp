#include <algorithm>
#include <array>

#include "formats/lite/translator.h"
#include "formats/missing_operator.h"

namespace penlight::impl::lite {
namespace {

using Kind = Type::Kind;

// Instructions that were operators before version 8.
struct Promoted {
  Step step;
  std::string_view name;
  int argument_count;
};

constexpr auto kPromoted = std::to_array<Promoted>({
    {Step::TupleIndex, "prim::TupleIndex", 2},
    {Step::Raise, "prim::RaiseException", 2},
    {Step::DictIndex, "aten::__getitem__", 2},
    {Step::UncheckedCast, "prim::unchecked_cast", 1},
    {Step::Is, "aten::__is__", 2},
    {Step::IsNot, "aten::__isnot__", 2},
    {Step::Uninitialized, "prim::Uninitialized", 0},
    {Step::Device, "prim::device", 1},
    {Step::DType, "prim::dtype", 1},
    {Step::Dim, "aten::dim", 1},
    {Step::Not, "aten::__not__", 1},
    {Step::ToList, "prim::tolist", 3},
    {Step::NumberToTensor, "prim::NumToTensor", 1},
    {Step::IsCuda, "prim::is_cuda", 1},
});

std::string full_name(const OperatorName& name) {
  return name.overload.empty() ? name.name : name.name + "." + name.overload;
}

bool is_named(const Candidate& candidate, const OperatorName& name) {
  return candidate.op != nullptr && candidate.op->schema().overload == name.overload;
}

// Overloads can differ in this: `_set_item.t` returns its list, and those for dicts, named otherwise, return nothing.
bool has_result(const OperatorName& name, std::span<const Candidate> candidates) {
  if (is_named(candidates[0], name)) candidates = candidates.first(1);
  return std::ranges::none_of(candidates, [](const Candidate& each) { return each.result->kind == Kind::None; });
}

// A constant may stand for a number of another kind, and None for an undefined tensor.
bool is_plausible(Kind kind, const Type& parameter) {
  const bool is_number = kind >= Kind::Bool && kind <= Kind::Number;
  return fit_of(is_number ? Kind::Number : kind, parameter) != Fit::Never ||
         (kind == Kind::None && parameter.kind == Kind::Tensor);
}

}  // namespace

void Translator::call_step(Block& block, const StackInstruction& at) {
  if (at.step == Step::InterfaceCall) return interface_call(block, at);
  OperatorName name;
  if (at.step == Step::Operator || at.step == Step::VariadicOperator) {
    name = entry(bytecode_.operators, at.x);
    if (at.step == Step::VariadicOperator) name.argument_count = at.n;
  } else if (at.step == Step::Format) {
    name = {"aten::format", "", std::max(at.x, 0)};
  } else {
    const auto promoted = std::ranges::find(kPromoted, at.step, &Promoted::step);
    require_valid(promoted != kPromoted.end(), "instruction {} is none that can stand there", block.next - 1);
    name = {std::string(promoted->name), "", promoted->argument_count};
  }
  if (!is_intrinsic(name.name)) return call_operator(block, name);
  call_intrinsic(block, name.name);
}

// Every method that is not inlined comes here: those of interfaces, and those of native classes.
void Translator::interface_call(Block& block, const StackInstruction& at) {
  const Value& method = entry(bytecode_.constants, at.x);
  const auto has_method = [&](const Class& owner) { return owner.methods.contains(method.to_text()); };
  if (std::ranges::none_of(context_.program.classes, has_method)) {
    return call_operator(block, {"native::" + method.to_text(), "", at.n}, true);
  }
  require_valid(at.n > 0, "a method is called on nothing");
  const Slot result = builder_.emit(OpCode::CallMethod, slots_of(block.pop(at.n)), builder_.constant(method).index);
  block.stack.push_back({result});
}

bool is_intrinsic(std::string_view op) {
  return op == "prim::Uninitialized" || op == "prim::TupleUnpack" || op == "prim::unchecked_cast" ||
         op == "prim::EnumValue";
}

void Translator::call_intrinsic(Block& block, std::string_view op) {
  if (op == "prim::Uninitialized") {
    block.stack.push_back({builder_.constant({})});
  } else if (op == "prim::TupleUnpack") {
    for (const Operand& item : unpack(block.pop(), stored_results(block))) block.stack.push_back(item);
  } else {
    block.stack.push_back({block.pop().slot});
  }
}

// An operator's several results are always stored at once.
int64_t Translator::stored_results(const Block& block) const {
  const bool stores_many = block.next < block.end && bytecode_.instructions[block.next].step == Step::StoreMany;
  return stores_many ? bytecode_.instructions[block.next].n : 1;
}

void Translator::call_operator(Block& block, const OperatorName& name, bool has_one_result) {
  std::vector<Candidate> candidates = candidates_for(name, context_);
  const std::optional<size_t> count =
      name.argument_count >= 0 ? static_cast<size_t>(name.argument_count) : guess_count(block, name, candidates);
  if (!count) return missing(block, name);
  const Operands given = block.pop(static_cast<int64_t>(*count));
  std::erase_if(candidates, [&](const Candidate& candidate) { return fit_of_call(candidate, given) == Fit::Never; });
  if (candidates.empty()) return missing(block, name);
  context_.program.operators.try_emplace(name.name, true);

  const Operand result = dispatch(name, candidates, given);
  const Type& type = *candidates[0].result;
  const int64_t results = stored_results(block);
  if (!has_one_result && type.kind == Kind::Tuple && results > 1) {
    Operands items = unpack(result, results);
    for (size_t i = 0; i < items.size() && i < type.arguments.size(); ++i)
      items[i].kind = known_kind(type.arguments[i]);
    block.stack.insert(block.stack.end(), items.begin(), items.end());
  } else if (has_one_result || has_result(name, candidates)) {
    block.stack.push_back(result);
  }
}

// Absent if the operator is one that Penlight lacks.
std::optional<size_t> Translator::guess_count(const Block& block, const OperatorName& name,
                                              std::span<const Candidate> candidates) {
  std::vector<size_t> options;
  const auto add_counts = [&](const Candidate& candidate) {
    for (size_t count = std::min(candidate.parameters.size(), block.stack.size()) + 1; count-- > 0;) {
      const std::optional<std::vector<int>> sources = candidate.sources(count);
      bool fits = sources && std::ranges::find(options, count) == options.end();
      for (size_t i = 0; fits && i < candidate.parameters.size(); ++i) {
        const int source = (*sources)[i];
        fits =
            source < 0 || is_plausible(std::span(block.stack).last(count)[source].kind, candidate.parameters[i].type);
      }
      if (fits) options.push_back(count);
    }
  };
  const auto named = std::ranges::find_if(candidates, [&](const Candidate& each) { return is_named(each, name); });
  if (named != candidates.end()) add_counts(*named);
  for (const Candidate& candidate : candidates) add_counts(candidate);
  if (options.empty() && named == candidates.end()) return std::nullopt;

  require_valid(!options.empty(), "the values before instruction {} don't suit {}", block.next - 1, full_name(name));
  const size_t count = counts_.choose(full_name(name), options);
  require_valid(std::ranges::find(options, count) != options.end(), "the calls of {} differ", full_name(name));
  return count;
}

Fit Translator::fit_of_call(const Candidate& candidate, std::span<const Operand> given) {
  const std::optional<std::vector<int>> sources = candidate.sources(given.size());
  if (!sources) return Fit::Never;
  Fit fit = Fit::Always;
  for (size_t i = 0; i < candidate.parameters.size() && !candidate.is_certain; ++i) {
    if ((*sources)[i] >= 0) fit = std::min(fit, fit_of(given[(*sources)[i]].kind, candidate.parameters[i].type));
  }
  return fit;
}

// Calls the first candidate that the values suit. What is not known of them here is tested as the code runs.
Translator::Operand Translator::dispatch(const OperatorName& name, std::span<const Candidate> candidates,
                                         const Operands& given) {
  if (fit_of_call(candidates[0], given) == Fit::Always) return call(candidates[0], given);
  Operand result{builder_.new_register(), known_kind(*candidates[0].result)};
  const FunctionBuilder::Label done = builder_.new_label();
  for (const Candidate& candidate : candidates) {
    const FunctionBuilder::Label next = builder_.new_label();
    const bool is_last = fit_of_call(candidate, given) == Fit::Always;
    const std::vector<int> sources = candidate.sources(given.size()).value_or(std::vector<int>());
    for (size_t i = 0; i < candidate.parameters.size() && !is_last; ++i) {
      const Type& type = candidate.parameters[i].type;
      if (sources[i] < 0 || fit_of(given[sources[i]].kind, type) == Fit::Always) continue;
      const int32_t wanted = builder_.type_index(outer_type(type));
      builder_.jump_if_false(builder_.emit(OpCode::IsInstance, {&given[sources[i]].slot, 1}, wanted), next);
    }
    const Operand called = call(candidate, given);
    move({result}, {called});
    if (called.kind != result.kind) result.kind = Kind::Any;
    builder_.jump(done);
    builder_.place(next);
    if (is_last) break;
  }
  builder_.fail({ErrorCode::InvalidArgument, full_name(name) + " has no form for the values that it was given"});
  builder_.place(done);
  return result;
}

Translator::Operand Translator::call(const Candidate& candidate, const Operands& given) {
  std::vector<Slot> inputs;
  for (const int source : candidate.sources(given.size()).value_or(std::vector<int>())) {
    inputs.push_back(source >= 0
                         ? given[source].slot
                         : builder_.constant(candidate.parameters[inputs.size()].default_value.value_or(Value())));
  }
  const Slot result = candidate.op != nullptr ? builder_.call(*candidate.op, inputs)
                                              : builder_.emit(OpCode::CallFunction, inputs, candidate.function);
  return {result, known_kind(*candidate.result)};
}

void Translator::missing(Block& block, const OperatorName& name) {
  context_.program.operators[name.name] = false;
  builder_.fail(missing_operator_error(full_name(name)));
  block.is_reached = false;
}

Slot Translator::call_internal(std::string_view name, std::string_view overload, std::initializer_list<Slot> inputs) {
  const Operator* op = context_.registry.find(name, overload);
  ensure(op != nullptr, "an operator that the bytecode needs is not registered");
  return builder_.call(*op, inputs);
}

}  // namespace penlight::impl::lite
