#include "formats/lite/candidates.h"

#include <algorithm>

#include "formats/torchscript/upgraders.h"

namespace penlight::impl::lite {
namespace {

using Kind = Type::Kind;

// An upgrader's signature can't mark its `out`.
bool is_out(const Argument& parameter) {
  return (parameter.keyword_only && parameter.is_written) || parameter.name == "out";
}

bool has_out(const Candidate& candidate) { return std::ranges::any_of(candidate.parameters, is_out); }

// Operators on tensors are registered under PyTorch's own overload names.
bool is_about_tensors(const Schema& schema) {
  const auto is_tensor = [](const Type& type) { return type.kind == Kind::Tensor; };
  return is_tensor(schema.result) || std::ranges::any_of(schema.arguments, is_tensor, &Argument::type);
}

}  // namespace

std::optional<std::vector<int>> Candidate::sources(size_t count) const {
  const auto outs = static_cast<size_t>(std::ranges::count_if(parameters, is_out));
  if (count < outs || (count > parameters.size() && !is_variadic())) return std::nullopt;
  std::vector<int> taken;
  int next = 0;
  for (size_t i = 0; i < std::max(parameters.size(), count); ++i) {
    const bool is_pushed = i < count - outs || is_out(parameters[i]);
    if (!is_pushed && !parameters[i].default_value) return std::nullopt;
    taken.push_back(is_pushed ? next++ : -1);
  }
  if (static_cast<size_t>(next) != count) return std::nullopt;
  return taken;
}

std::vector<Candidate> candidates_for(const OperatorName& name, const torchscript::Context& context) {
  std::vector<Candidate> candidates;
  for (const std::string& upgrader : torchscript::upgraders_of(name.name, context.version)) {
    const int32_t index = context.definitions.find_function(upgrader);
    const Function& function = context.program.functions[index];
    candidates.push_back({.parameters = function.parameters, .result = &function.result, .function = index});
  }
  const auto add = [&](const Operator& op, bool is_certain) {
    candidates.push_back({op.schema().arguments, &op.schema().result, &op, -1, is_certain});
  };
  const Operator* named = context.registry.find(name.name, name.overload);
  if (named != nullptr) add(*named, is_about_tensors(named->schema()));
  for (const Operator* op : context.registry.overloads(name.name)) {
    if (op != named) add(*op, false);
  }
  // Nothing else tells `max(x, out=y)` from `max(x, y)`.
  const bool wants_out = named != nullptr
                             ? std::ranges::any_of(named->schema().arguments, is_out)
                             : name.overload.find("out") != std::string::npos || name.overload.starts_with("Out");
  std::erase_if(candidates, [&](const Candidate& candidate) { return has_out(candidate) != wants_out; });
  return candidates;
}

Fit fit_of(Kind kind, const Type& parameter) {
  if (parameter.kind == Kind::Any || parameter.kind == Kind::Variable || parameter.kind == Kind::Future) {
    return Fit::Always;
  }
  if (kind == Kind::Any) return Fit::Maybe;
  const auto is_number = [](Kind some) { return some >= Kind::Bool && some <= Kind::Number; };
  switch (parameter.kind) {
    case Kind::Optional: return kind == Kind::None ? Fit::Always : fit_of(kind, parameter.arguments[0]);
    case Kind::Union: {
      Fit best = Fit::Never;
      for (const Type& member : parameter.arguments) best = std::max(best, fit_of(kind, member));
      return best;
    }
    case Kind::Class: return kind == Kind::Class ? Fit::Maybe : Fit::Never;
    case Kind::Number: return is_number(kind) ? Fit::Always : Fit::Never;
    default:
      if (kind == Kind::Number && is_number(parameter.kind)) return Fit::Maybe;
      return kind == parameter.kind ? Fit::Always : Fit::Never;
  }
}

Type outer_type(const Type& parameter) {
  if (parameter.kind == Kind::Tuple) return {};
  Type type = parameter;
  for (Type& argument : type.arguments) {
    argument = type.kind == Kind::List || type.kind == Kind::Dict ? Type{} : outer_type(argument);
  }
  return type;
}

Kind known_kind(const Type& type) {
  if (type.kind == Kind::Class) return type.definition->kind == Class::Kind::NamedTuple ? Kind::Tuple : Kind::Class;
  return type.kind <= Kind::Dict ? type.kind : Kind::Any;
}

}  // namespace penlight::impl::lite
