#include "formats/torchscript/overloads.h"

#include <algorithm>
#include <utility>

#include "formats/torchscript/types.h"

namespace penlight::impl::torchscript {
namespace {

using Kind = Type::Kind;

const Type& without_optional(const Type& type) { return type.kind == Kind::Optional ? type.arguments[0] : type; }

// What a schema's type variables stand for in one call.
class Variables {
 public:
  bool accepts(const Type& formal, const Type& actual) {
    if (is_unknown(actual)) return true;
    switch (formal.kind) {
      case Kind::Variable: return bind(formal.variable, actual);
      case Kind::Optional: return actual.kind == Kind::None || accepts(formal.arguments[0], without_optional(actual));
      // Unlike in a script, a List[Tensor] serves as a `Tensor?[]`.
      case Kind::List:
      case Kind::Dict:
      case Kind::Future: return actual.kind == formal.kind && accepts_each(formal.arguments, actual.arguments);
      case Kind::Tuple: return is_tuple(actual) && accepts_each(formal.arguments, tuple_members(actual));
      default: return is_subtype(actual, formal);
    }
  }

  Type substituted(const Type& type) const {
    if (type.kind == Kind::Variable) {
      const Type* bound = find(type.variable);
      return bound == nullptr ? Type{Kind::Any} : *bound;
    }
    Type result{type.kind, {}, type.definition};
    for (const Type& argument : type.arguments) result.arguments.push_back(substituted(argument));
    if (result.kind == Kind::Optional && result.arguments[0].kind == Kind::Optional) return result.arguments[0];
    return result;
  }

 private:
  const Type* find(std::string_view name) const {
    for (const auto& [variable, type] : bound_) {
      if (variable == name) return &type;
    }
    return nullptr;
  }

  bool bind(std::string_view name, const Type& actual) {
    const Type* bound = find(name);
    if (bound == nullptr) bound_.emplace_back(name, actual);
    return bound == nullptr || accepts(Type(*bound), actual);
  }

  bool accepts_each(const std::vector<Type>& formals, const std::vector<Type>& actuals) {
    return std::ranges::equal(formals, actuals,
                              [&](const Type& formal, const Type& actual) { return accepts(formal, actual); });
  }

  std::vector<std::pair<std::string_view, Type>> bound_;
};

std::optional<Conversion> exact_fit(const Argument& parameter, const Type& type, Variables& variables) {
  if (variables.accepts(parameter.type, type)) return Conversion::None;
  const Type& target = without_optional(parameter.type);
  if (target.kind != Kind::List) return std::nullopt;
  const auto is_item = [&](const Type& item) { return variables.accepts(target.arguments[0], item); };
  if (is_tuple(type) && std::ranges::all_of(tuple_members(type), is_item)) return Conversion::TupleToList;
  if (parameter.fixed_size > 0 && is_item(type)) return Conversion::Repeat;
  return std::nullopt;
}

std::optional<Conversion> fit(const Argument& parameter, const Type& type, Leniency leniency, Variables& variables) {
  const std::optional<Conversion> exact = exact_fit(parameter, type, variables);
  if (exact || leniency == Leniency::Exact) return exact;
  if (type.kind == Kind::Bool && without_optional(parameter.type).kind == Kind::Number) return Conversion::None;
  const Conversion conversion = conversion_to(type, parameter.type);
  if (conversion != Conversion::None || leniency == Leniency::Unchecked) return conversion;
  return std::nullopt;
}

// As in `x.view(2, 3)`.
bool can_gather(std::span<const Argument> parameters, size_t index, std::span<const Operand> loose) {
  const Argument& parameter = parameters[index];
  const bool is_last = index + 1 == parameters.size() || parameters[index + 1].keyword_only;
  return is_last && parameter.type.kind == Kind::List && parameter.fixed_size == 0 &&
         std::ranges::all_of(loose, [&](const Operand& item) {
           return item.type.kind != Kind::List && is_subtype(item.type, parameter.type.arguments[0]);
         });
}

bool mentions_tensor(const Type& type) {
  return type.kind == Kind::Tensor || std::ranges::any_of(type.arguments, mentions_tensor);
}

// If Penlight lacks an operator on tensors, its namesake on plain numbers must not stand in for it.
bool would_drop_tensors(const Schema& schema, std::span<const Operand> arguments) {
  return !mentions_tensor(schema.result) && std::ranges::none_of(schema.arguments, mentions_tensor, &Argument::type) &&
         std::ranges::any_of(arguments, mentions_tensor, &Operand::type);
}

}  // namespace

Conversion conversion_to(const Type& type, const Type& target) {
  const Kind kind = without_optional(target).kind;
  if (type.kind == Kind::Tensor || type.kind == Kind::Number) {
    if (kind == Kind::Int) return Conversion::ToInt;
    if (kind == Kind::Float) return Conversion::ToFloat;
    if (type.kind == Kind::Tensor && (kind == Kind::Number || kind == Kind::Complex)) return Conversion::ToNumber;
  }
  if (type.kind == Kind::String && kind == Kind::Device) return Conversion::ToDevice;
  return is_tuple(type) && kind == Kind::List ? Conversion::TupleToList : Conversion::None;
}

std::optional<Match> match(std::span<const Argument> parameters, const Type& result, std::span<const Operand> arguments,
                           Leniency leniency, bool is_variadic) {
  Match found;
  while (found.positional_count < arguments.size() && arguments[found.positional_count].keyword.empty()) {
    ++found.positional_count;
  }
  const std::span<const Operand> positional = arguments.first(found.positional_count);
  Variables variables;
  size_t next = 0;
  size_t keywords_left = arguments.size() - positional.size();
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Argument& parameter = parameters[i];
    size_t index = next;
    if (next < positional.size() && !parameter.keyword_only) {
      if (leniency == Leniency::Converting && can_gather(parameters, i, positional.subspan(next))) {
        found.sources.push_back({static_cast<int>(std::exchange(next, positional.size())), Conversion::Gather});
        continue;
      }
      ++next;
    } else {
      index = std::ranges::find(arguments, parameter.name, &Operand::keyword) - arguments.begin();
      if (index == arguments.size() || parameter.name.empty()) {
        if (!parameter.default_value) return std::nullopt;
        found.sources.emplace_back();
        continue;
      }
      --keywords_left;
    }
    const std::optional<Conversion> conversion = fit(parameter, arguments[index].type, leniency, variables);
    if (!conversion) return std::nullopt;
    if (*conversion == Conversion::TupleToList && leniency == Leniency::Converting &&
        !exact_fit(parameter, arguments[index].type, variables)) {
      return std::nullopt;
    }
    found.sources.push_back({static_cast<int>(index), *conversion});
  }
  if (keywords_left != 0 || (next < positional.size() && !is_variadic)) return std::nullopt;
  found.result = variables.substituted(result);
  return found;
}

std::optional<Overload> resolve_overload(std::span<const Operator* const> candidates,
                                         std::span<const Operand> arguments) {
  for (const Leniency leniency : {Leniency::Exact, Leniency::Converting}) {
    for (const Operator* candidate : candidates) {
      const Schema& schema = candidate->schema();
      // A dtype is a plain int in a script, so this overload would capture `x.view(n)`.
      if (schema.name == "aten::view" && schema.overload == "dtype") continue;
      if (leniency == Leniency::Converting && would_drop_tensors(schema, arguments)) continue;
      if (auto found = match(schema.arguments, schema.result, arguments, leniency, schema.is_variadic)) {
        return Overload{candidate, std::move(*found)};
      }
    }
  }
  return std::nullopt;
}

}  // namespace penlight::impl::torchscript
